'use strict';
/* exported Strip */

const AXIS_HEIGHT = 18;
const STRIP_ROW_HEIGHT = 16;
const ROWS_IN_VIEW = 6;
const TICK_WIDTH = 90;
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

/** Threads by state over time, below the time axis. */
class Strip extends TimeCanvas {
  /** @param {Page} page */
  constructor(page) {
    super('strip', page);
    this.rows = this.findRows();
    /** The rows are drawn once, here, and copied while the range moves. */
    this.picture = document.createElement('canvas');
    /** @type {Float64Array[]} How many threads there were in each column, by row and state. */
    this.counts = [];
  }

  /** A row for each thread, the busiest first. */
  threadRows() {
    const { threads, runs, activities } = this.profile;
    const rows = threads.map(({ name, tid }, i) => ({
      title: `${name} ${tid || ''}`.trim() || 'threads',
      pattern: tid ? `${name} ${tid}`.trim() : `^${escapeRegex(name)}$`,
      threads: [i],
      busy: 0,
    }));
    for (let i = 0; i < runs.count; i++) {
      const state = STATES[activities[runs.activity[i]].state];
      if (state !== 'sleeping') rows[runs.thread[i]].busy += runs.weight[i];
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
      const escaped = escapeRegex(name).replace(/\d+$/, '\\d+');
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
    return this.counts[row * STATES.length + state];
  }

  countRows() {
    const { runs, threads, activities } = this.profile;
    /** @type {number[][]} */
    const rowsOf = threads.map(() => []);
    this.rows.forEach((row, index) => row.threads.forEach(thread => rowsOf[thread].push(index)));
    this.counts = this.countThreads(this.rows.length * STATES.length, this.width, (run, add) => {
      const { state } = activities[runs.activity[run]];
      for (const row of rowsOf[runs.thread[run]]) add(row * STATES.length + state, run);
    });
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
    for (let x = 0; x < this.width; x++) {
      most = Math.max(most, layers.reduce((sum, { counts }) => sum + counts[x], 0));
    }
    const used = new Float64Array(this.width);
    context.fillStyle = themeValue('panel');
    context.fillRect(0, bottom, this.width, 2 - STRIP_ROW_HEIGHT);
    for (const { counts, colour } of layers) {
      context.fillStyle = colour;
      for (let x = 0; x < this.width; x++) {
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
    if (!this.counts.length) return;
    this.picture.width = this.width;
    this.picture.height = this.rows.length * STRIP_ROW_HEIGHT;
    const context = /** @type {CanvasRenderingContext2D} */ (this.picture.getContext('2d'));
    this.rows.forEach((_, row) => this.paintRow(context, row));
  }

  show() {
    if (!this.profile.duration) return;
    if (this.measure()) {
      this.countRows();
      this.paint();
    }
    this.draw();
  }

  /** @param {CanvasRenderingContext2D} context */
  drawAxis(context) {
    const { duration, data } = this.profile;
    const { clock } = this.page;
    context.fillStyle = themeValue('quiet');
    if (data.startMs) context.fillText(clock.zoneAt(0), 0, AXIS_HEIGHT / 2);
    for (const { time, text } of clock.ticks(duration, duration / this.width * TICK_WIDTH)) {
      const x = Math.round(this.xOf(time));
      context.fillRect(x, 0, 1, AXIS_HEIGHT);
      if (x + 4 + context.measureText(text).width > this.xOf(duration)) continue;
      context.fillText(text, x + 4, AXIS_HEIGHT / 2);
    }
  }

  draw() {
    const { height } = this.picture;
    const context = prepareCanvas(this.canvas, AXIS_HEIGHT + height);
    const [text, veil] = [themeValue('text'), themeValue('veil')];
    context.imageSmoothingEnabled = false;
    context.drawImage(this.picture, this.nameWidth, AXIS_HEIGHT);
    this.drawAxis(context);
    this.rows.forEach(({ title, threads }, row) => {
      const y = AXIS_HEIGHT + row * STRIP_ROW_HEIGHT;
      const count = threads.reduce((sum, thread) => sum + this.profile.threads[thread].count, 0);
      const name = count > 1 ? `${count} × ${title}` : title;
      context.fillStyle = text;
      context.fillText(fitText(context, name, this.nameWidth - 6), 0, y + STRIP_ROW_HEIGHT / 2);
      if (threads.some(thread => this.page.graph.tree.choice.threads[thread])) return;
      context.fillStyle = veil;
      context.fillRect(0, y, this.nameWidth + this.width, STRIP_ROW_HEIGHT);
    });
    this.drawRange(context, AXIS_HEIGHT, height);
  }

  /** @param {PointerEvent} event */
  rowAt({ offsetY }) {
    return Math.floor((offsetY - AXIS_HEIGHT) / STRIP_ROW_HEIGHT);
  }

  /** @param {PointerEvent} event */
  click(event) {
    const { page } = this;
    const row = this.rows[this.rowAt(event)];
    if (event.offsetX >= this.nameWidth) this.select(null);
    else if (row) page.change({ threads: page.view.threads === row.pattern ? '' : row.pattern });
  }

  /** @param {PointerEvent} event */
  describe(event) {
    const row = this.rowAt(event);
    if (!this.rows[row]) return [];
    const time = this.page.clock.timeText(this.timeAt(event.offsetX));
    return [`${this.rows[row].title} at ${time}`, ...STACKING.flatMap(state => {
      const count = this.countsOf(row, state)[Math.floor(event.offsetX - this.nameWidth)];
      const name = this.profile.stateName(STATES[state]);
      return count > 0.005 ? `${formatThreads(count)} ${name}` : [];
    })];
  }
}
