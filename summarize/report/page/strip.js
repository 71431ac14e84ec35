'use strict';
/* exported Strip */

const AXIS_HEIGHT = 18;
const STRIP_ROW_HEIGHT = 18;
const NAME_WIDTH = 170;
const ROWS_IN_VIEW = 8;
const MAX_STRIP_ROWS = 100;
/** From the bottom of a row upward. */
const STACKING = ['running', 'runnable', 'disk', 'stopped', 'unknown', 'sleeping']
  .map(name => STATES.indexOf(name));

/**
 * @typedef {object} StripRow
 * @property {string} title
 * @property {string} pattern Picks its threads.
 * @property {number[]} threads
 * @property {number} busy
 */

/** Threads by state over time, and the choice of a range. */
class Strip {
  /**
   * @param {Profile} profile
   * @param {Choice} choice Its range is changed here.
   * @param {() => void} onRange
   * @param {(pattern: string) => void} onPick
   */
  constructor(profile, choice, onRange, onPick) {
    this.profile = profile;
    this.choice = choice;
    this.onRange = onRange;
    this.onPick = onPick;
    this.rows = this.findRows();
    this.canvas = element('strip', HTMLCanvasElement);
    /** The rows are drawn once, here, and copied while the range moves. */
    this.picture = document.createElement('canvas');
    this.columns = 0;
    /** How many threads there were, by row, state and column. */
    this.counts = new Float64Array(0);
    /** @type {number | null} */
    this.dragStart = null;
    this.canvas.addEventListener('pointerdown', event => this.startDrag(event));
    this.canvas.addEventListener('pointermove', event => this.move(event));
    this.canvas.addEventListener('pointerup', event => this.endDrag(event));
    this.canvas.addEventListener('pointercancel', () => { this.dragStart = null; });
    this.canvas.addEventListener('pointerleave', hideTip);
    new ResizeObserver(() => this.paint()).observe(element('timeline', HTMLElement));
  }

  /** A row for each thread, the busiest first. */
  threadRows() {
    const { threads, runs } = this.profile;
    const rows = threads.map(({ name, tid }, i) => ({
      title: `${name} ${tid || ''}`.trim() || 'threads',
      pattern: tid ? `^${tid}$` : name,
      threads: [i],
      busy: 0,
    }));
    for (let i = 0; i < runs.count; i++) {
      if (STATES[runs.state[i]] !== 'sleeping') rows[runs.thread[i]].busy += runs.weight[i];
    }
    return rows.sort((a, b) => b.busy - a.busy);
  }

  /**
   * A row for each name, without the number that it ends in.
   * @param {StripRow[]} threadRows
   */
  nameRows(threadRows) {
    /** @type {Map<string, StripRow>} */
    const rows = new Map();
    for (const { threads: [thread], busy } of threadRows) {
      const { name } = this.profile.threads[thread];
      const title = name.replace(/\d+$/, '*') || 'threads';
      const escaped = name.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&').replace(/\d+$/, '\\d+');
      const row = rows.get(title) || { title, pattern: `^${escaped}$`, threads: [], busy: 0 };
      row.threads.push(thread);
      row.busy += busy;
      rows.set(title, row);
    }
    return [...rows.values()].sort((a, b) => b.busy - a.busy);
  }

  /** Many threads are shown by name, and the busiest also alone if there is room. */
  findRows() {
    const alone = this.threadRows();
    if (alone.length <= ROWS_IN_VIEW) return alone;
    const rows = this.nameRows(alone);
    const rest = rows.splice(MAX_STRIP_ROWS).flatMap(row => row.threads);
    if (rest.length) rows.push({ title: 'others', pattern: '', threads: rest, busy: 0 });
    const shared = new Set(rows.flatMap(({ threads }) => (threads.length > 1 ? threads : [])));
    const busiest = alone.filter(({ threads, busy }) => busy && shared.has(threads[0]));
    return rows.concat(busiest.slice(0, Math.max(ROWS_IN_VIEW - rows.length, 0)));
  }

  /**
   * @param {number} row
   * @param {number} state
   */
  countsOf(row, state) {
    const first = (row * STATES.length + state) * (this.columns + 2);
    return this.counts.subarray(first, first + this.columns + 2);
  }

  /** Notes where each run begins and ends, and then adds up, so that long runs cost no more. */
  countThreads() {
    const { runs, threads, duration } = this.profile;
    /** @type {number[][]} */
    const rowsOf = threads.map(() => []);
    this.rows.forEach((row, index) => row.threads.forEach(thread => rowsOf[thread].push(index)));
    this.counts = new Float64Array(this.rows.length * STATES.length * (this.columns + 2));
    /** @type {(first: number, time: number, step: number) => void} */
    const addStep = (first, time, step) => {
      const x = time / duration * this.columns;
      const column = Math.floor(x);
      this.counts[first + column] += step * (column + 1 - x);
      this.counts[first + column + 1] += step * (x - column);
    };
    for (let i = 0; i < runs.count; i++) {
      for (const row of rowsOf[runs.thread[i]]) {
        const first = (row * STATES.length + runs.state[i]) * (this.columns + 2);
        addStep(first, runs.start[i], 1);
        addStep(first, runs.start[i] + runs.duration[i], -1);
      }
    }
    for (let i = 1; i < this.counts.length; i++) this.counts[i] += this.counts[i - 1];
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} row
   */
  paintRow(context, row) {
    const bottom = (row + 1) * STRIP_ROW_HEIGHT - 1;
    const layers = STACKING.filter(state => this.profile.hasState[state])
      .map(state => ({ counts: this.countsOf(row, state), colour: themeValue(STATES[state]) }));
    let most = 1;
    for (let x = 0; x < this.columns; x++) {
      most = Math.max(most, layers.reduce((sum, { counts }) => sum + counts[x], 0));
    }
    const used = new Float64Array(this.columns);
    context.fillStyle = themeValue('panel');
    context.fillRect(0, bottom, this.columns, 2 - STRIP_ROW_HEIGHT);
    for (const { counts, colour } of layers) {
      context.fillStyle = colour;
      for (let x = 0; x < this.columns; x++) {
        if (counts[x] < 1e-6) continue;
        // One running thread among a thousand sleepers must not vanish.
        const least = Math.min(counts[x], 1) * 2;
        const wanted = Math.max(counts[x] / most * (STRIP_ROW_HEIGHT - 2), least);
        const height = Math.min(wanted, STRIP_ROW_HEIGHT - 2 - used[x]);
        context.fillRect(x, bottom - used[x], 1, -height);
        used[x] += height;
      }
    }
  }

  paint() {
    if (!this.profile.duration) return;
    this.canvas.style.height = `${AXIS_HEIGHT + this.rows.length * STRIP_ROW_HEIGHT}px`;
    this.columns = Math.max(this.canvas.clientWidth - NAME_WIDTH, 1);
    this.countThreads();
    this.picture.width = this.columns;
    this.picture.height = this.rows.length * STRIP_ROW_HEIGHT;
    const context = /** @type {CanvasRenderingContext2D} */ (this.picture.getContext('2d'));
    this.rows.forEach((_, row) => this.paintRow(context, row));
    this.draw();
  }

  /** @param {CanvasRenderingContext2D} context */
  drawAxis(context) {
    const least = this.profile.duration / this.columns * 90;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find(factor => factor * power >= least) || 10);
    context.fillStyle = themeValue('quiet');
    for (let time = 0; time < this.profile.duration - least / 2; time += step) {
      context.fillRect(Math.round(this.xOf(time)), 4, 1, AXIS_HEIGHT - 4);
      context.fillText(formatTime(time), this.xOf(time) + 5, AXIS_HEIGHT / 2);
    }
  }

  draw() {
    if (!this.columns) return;
    const { height } = this.picture;
    const context = prepareCanvas(this.canvas, AXIS_HEIGHT + height);
    const [text, veil] = [themeValue('text'), themeValue('veil')];
    context.imageSmoothingEnabled = false;
    context.drawImage(this.picture, NAME_WIDTH, AXIS_HEIGHT);
    this.drawAxis(context);
    this.rows.forEach(({ title, threads }, row) => {
      const y = AXIS_HEIGHT + row * STRIP_ROW_HEIGHT;
      const name = threads.length > 1 ? `${threads.length} × ${title}` : title;
      context.fillStyle = text;
      context.fillText(fitText(context, name, NAME_WIDTH - 8), 0, y + STRIP_ROW_HEIGHT / 2);
      if (threads.some(thread => this.choice.threads[thread])) return;
      context.fillStyle = veil;
      context.fillRect(0, y, NAME_WIDTH + this.columns, STRIP_ROW_HEIGHT);
    });
    if (!this.choice.range) return;
    const [from, to] = [this.xOf(this.choice.range.from), this.xOf(this.choice.range.to)];
    context.fillStyle = veil;
    context.fillRect(NAME_WIDTH, AXIS_HEIGHT, from - NAME_WIDTH, height);
    context.fillRect(to, AXIS_HEIGHT, this.columns, height);
    context.strokeStyle = themeValue('accent');
    context.lineWidth = 2;
    context.strokeRect(from, AXIS_HEIGHT, to - from, height - 1);
  }

  /** @param {number} time */
  xOf(time) {
    return NAME_WIDTH + time / this.profile.duration * this.columns;
  }

  /** @param {number} x */
  timeAt(x) {
    return clamp((x - NAME_WIDTH) / this.columns, 0, 1) * this.profile.duration;
  }

  /** @param {PointerEvent} event */
  rowAt({ offsetY }) {
    return Math.floor((offsetY - AXIS_HEIGHT) / STRIP_ROW_HEIGHT);
  }

  /** @param {TimeRange | null} range */
  select(range) {
    this.choice.range = range;
    this.onRange();
  }

  /** @param {PointerEvent} event */
  startDrag(event) {
    if (event.button) return;
    this.dragStart = event.offsetX;
    this.canvas.setPointerCapture(event.pointerId);
    hideTip();
  }

  /**
   * Returns whether the pointer has moved far enough to mean a range.
   * @param {number} start
   * @param {number} end
   */
  drag(start, end) {
    const [from, to] = [this.timeAt(Math.min(start, end)), this.timeAt(Math.max(start, end))];
    const isRange = this.xOf(to) - this.xOf(from) >= 2;
    if (isRange) this.select({ from, to });
    return isRange;
  }

  /** @param {PointerEvent} event */
  move(event) {
    const row = this.rowAt(event);
    const column = Math.floor(event.offsetX - NAME_WIDTH);
    this.canvas.style.cursor = column < 0 ? 'pointer' : '';
    if (this.dragStart !== null) {
      this.drag(this.dragStart, event.offsetX);
    } else if (this.rows[row] && column >= 0) {
      const counts = STACKING
        .map(state => `${Number(this.countsOf(row, state)[column].toFixed(1))} ${STATES[state]}`)
        .filter(line => !line.startsWith('0 '));
      const time = formatTime(this.timeAt(event.offsetX));
      showTip([`${this.rows[row].title} at ${time}`, ...counts], event);
    } else {
      hideTip();
    }
  }

  /** @param {PointerEvent} event */
  endDrag(event) {
    const start = this.dragStart;
    const row = this.rows[this.rowAt(event)];
    this.dragStart = null;
    if (start === null || this.drag(start, event.offsetX)) return;
    if (start >= NAME_WIDTH) this.select(null);
    else if (row) this.onPick(row.pattern);
  }

  /**
   * Returns whether the key means something here.
   * @param {string} key
   */
  press(key) {
    const { duration } = this.profile;
    const { range } = this.choice;
    let from = range ? range.from : 0;
    let length = range ? range.to - from : duration / 10;
    switch (key) {
      case 'ArrowLeft': from -= length / 2; break;
      case 'ArrowRight': from += range ? length / 2 : 0; break;
      case 'ArrowUp': length = Math.min(length * 2, duration); break;
      case 'ArrowDown': length = Math.max(length / 2, duration / this.columns); break;
      case 'Escape': this.select(null); return true;
      default: return false;
    }
    from = clamp(from, 0, duration - length);
    this.select({ from, to: from + length });
    return true;
  }
}
