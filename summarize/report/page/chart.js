'use strict';
/* exported Chart */

const CHART_HEIGHT = 96;
const CHART_MARGIN = 7;
const BAR_WIDTH = 3;
const CHART_COLOURS = 8;
const MAX_LIST_ROWS = 100;

/** @typedef {{label: string, colour: string, counts: Float64Array}} Layer */

/** Active threads over time by statement or by wait, and the list in which one is picked. */
class Chart extends TimeCanvas {
  /** @param {Page} page */
  constructor(page) {
    super('chart', page);
    const active = this.profile.activities.filter(({ isActive }) => isActive);
    this.hasStatements = active.some(({ statement }) => statement !== NO_STATEMENT);
    this.isShown = !this.profile.isComparison &&
      (this.hasStatements || active.some(({ wait }) => wait !== UNKNOWN_STATE));
    /** @type {Layer[]} From the bottom up. */
    this.layers = [];
    /** What the layers were counted for. */
    this.counted = '';
    this.most = 1;
    element('activity', HTMLElement).hidden = !this.isShown;
    element('chart-box', HTMLElement).hidden = !this.isShown;
    element('by-statement', HTMLElement).hidden = !this.hasStatements;
    for (const by of ['statement', 'wait']) {
      element(`by-${by}`, HTMLElement).addEventListener('click', () => page.change({ by }));
    }
  }

  get by() {
    return this.hasStatements && this.page.view.by !== 'wait' ? 'statement' : 'wait';
  }

  /** @param {string} label */
  pick(label) {
    this.page.step({ [this.by]: this.page.view[this.by] === label ? '' : label });
  }

  /**
   * The mean number of threads for each label, the highest first. Without times it is the weight.
   * @param {Choice} choice
   */
  rank(choice) {
    const { runs, activities, duration } = this.profile;
    const length = choice.range ? choice.range.to - choice.range.from : duration;
    const sums = new Float64Array(activities.length);
    for (let i = 0; i < runs.count; i++) {
      sums[runs.activity[i]] += runs.chosenPart(i, choice) *
        (duration ? runs.load[i] * runs.duration[i] / length : runs.weight[i]);
    }
    /** @type {Map<string, number>} */
    const byLabel = new Map();
    activities.forEach(({ [this.by]: label }, i) => {
      if (sums[i]) byLabel.set(label, (byLabel.get(label) || 0) + sums[i]);
    });
    return [...byLabel].sort((a, b) => b[1] - a[1]);
  }

  /** @param {Choice} choice */
  countLayers(choice) {
    const { runs, activities } = this.profile;
    const picked = this.page.view[this.by];
    const labels = this.rank(choice).slice(0, CHART_COLOURS).map(([label]) => label);
    if (picked && !labels.includes(picked)) labels.splice(CHART_COLOURS - 1, 1, picked);
    const layerOf = activities.map(({ [this.by]: label }) => (
      labels.includes(label) ? labels.indexOf(label) : labels.length));
    const columns = Math.ceil(this.width / BAR_WIDTH);
    const counts = this.countThreads(labels.length + 1, columns, (run, add) => {
      if (runs.chosenPart(run, choice)) add(layerOf[runs.activity[run]], run);
    });
    this.layers = [...labels, ''].map((label, i) => (
      { label, colour: this.colourOf(label, i), counts: counts[i].subarray(0, columns) }));
    const totals = counts[0].map((_, x) => counts.reduce((sum, layer) => sum + layer[x], 0));
    const highest = Math.max(...totals, 0.01);
    const unit = 10 ** Math.floor(Math.log10(highest)) / (highest < 10 ? 1 : 5);
    this.most = Math.ceil(highest / unit - 1e-3) * unit;
  }

  /**
   * The name of a property of page.css. The CPU keeps the colours that it has in the graph.
   * @param {string} label
   * @param {number} rank
   */
  colourOf(label, rank) {
    const state = ['running', 'runnable'].find(name => this.profile.stateName(name) === label);
    return state || (label && label !== NO_STATEMENT ? `series${rank}` : 'others');
  }

  show() {
    if (!this.isShown) return;
    const { view } = this.page;
    // A pick does not hide the other layers, so that the next one can be picked.
    const choice = choiceOf(this.profile, { ...view, active: true, [this.by]: '' });
    this.measure();
    const key = JSON.stringify(
      [this.width, this.by, view.threads, view.hide, view.statement, view.wait]);
    if (this.profile.duration && key !== this.counted) this.countLayers({ ...choice, range: null });
    this.counted = key;
    this.showList(this.rank(choice));
    if (this.profile.duration) this.draw();
    for (const by of ['statement', 'wait']) setPressed(`by-${by}`, by === this.by);
  }

  /** @param {[string, number][]} ranked */
  showList(ranked) {
    const total = ranked.reduce((sum, [, threads]) => sum + threads, 0);
    const isInThreads = this.profile.duration || this.profile.isInstant;
    const rows = ranked.slice(0, MAX_LIST_ROWS).map(([label, threads]) => {
      const row = create('button', '', create('span', isInThreads ? formatThreads(threads) : ''),
        create('span', percent(threads / total)), create('span', label));
      const layer = this.layers.find(one => one.label === label);
      row.style.setProperty('--swatch', `var(--${layer ? layer.colour : 'others'})`);
      row.title = label;
      row.setAttribute('aria-pressed', String(label === this.page.view[this.by]));
      row.addEventListener('click', () => this.pick(label));
      return row;
    });
    const rest = ranked.length - rows.length;
    if (rest) rows.push(create('div', `and ${plural(rest, `lighter ${this.by}`)}`));
    if (!rows.length) rows.push(create('div', 'No thread is active here.'));
    replaceRows(element('activity-list', HTMLElement), rows);
    element('active-count', HTMLElement).textContent = isInThreads ?
      `${formatThreads(total)} active ${this.profile.duration ? 'on average' : ''}` : 'Active';
  }

  /** @param {number} threads */
  yOf(threads) {
    return CHART_HEIGHT - threads / this.most * (CHART_HEIGHT - CHART_MARGIN);
  }

  draw() {
    const context = prepareCanvas(this.canvas, CHART_HEIGHT);
    const picked = this.page.view[this.by];
    const used = new Float64Array(this.layers[0].counts.length);
    const edges = Array.from({ length: used.length + 1 },
      (_, x) => Math.round(this.nameWidth + x * this.width / used.length));
    context.fillStyle = themeValue('panel');
    context.fillRect(this.nameWidth, CHART_MARGIN, this.width, CHART_HEIGHT);
    for (const { label, colour, counts } of this.layers) {
      context.fillStyle = themeValue(colour);
      context.globalAlpha = picked && label !== picked ? 0.2 : 1;
      counts.forEach((count, x) => {
        const [bottom, top] = [this.yOf(used[x]), this.yOf(used[x] += count)];
        context.fillRect(edges[x], top, edges[x + 1] - edges[x], bottom - top);
      });
    }
    context.globalAlpha = 1;
    context.fillStyle = themeValue('text');
    context.fillText('Active threads', 0, CHART_HEIGHT / 2);
    context.fillStyle = themeValue('quiet');
    context.textAlign = 'right';
    context.fillText(formatThreads(this.most), this.nameWidth - 5, CHART_MARGIN + 1);
    context.fillText('0', this.nameWidth - 5, CHART_HEIGHT - 6);
    this.drawRange(context, CHART_MARGIN, CHART_HEIGHT - CHART_MARGIN);
  }

  /** @param {PointerEvent} event */
  countsAt({ offsetX }) {
    const share = (offsetX - this.nameWidth) / this.width;
    return this.layers.map(({ counts }) => counts[Math.floor(share * counts.length)] || 0);
  }

  /** @param {PointerEvent} event */
  layerAt(event) {
    let used = 0;
    return this.layers[this.countsAt(event).findIndex(n => this.yOf(used += n) < event.offsetY)];
  }

  /** @param {PointerEvent} event */
  click(event) {
    const layer = this.layerAt(event);
    if (layer && layer.label) this.pick(layer.label);
    else this.select(null);
  }

  /** @param {PointerEvent} event */
  describe(event) {
    const counts = this.countsAt(event);
    const total = formatThreads(counts.reduce((sum, count) => sum + count, 0));
    const lines = this.layers.flatMap(({ label }, i) => (
      counts[i] < 0.005 ? [] : `${formatThreads(counts[i])} ${shorten(label) || 'others'}`));
    return [`${total} active at ${this.page.clock.timeText(this.timeAt(event.offsetX))}`,
      ...lines.reverse()];
  }
}
