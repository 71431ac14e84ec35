'use strict';
/* exported TimeCanvas */

const MAX_NAME_WIDTH = 150;

/**
 * What the chart and the strip share: names on the left, time on the right, and the choice of a
 * range there.
 */
class TimeCanvas {
  /**
   * @param {string} id
   * @param {Page} page
   */
  constructor(id, page) {
    this.page = page;
    this.profile = page.profile;
    this.canvas = element(id, HTMLCanvasElement);
    this.nameWidth = 0;
    /** The pixels that all of the time takes. */
    this.width = 0;
    /** @type {number | null} */
    this.dragStart = null;
    this.canvas.addEventListener('pointerdown', event => this.startDrag(event));
    this.canvas.addEventListener('pointermove', event => this.move(event));
    this.canvas.addEventListener('pointerup', event => this.endDrag(event));
    this.canvas.addEventListener('pointercancel', () => { this.dragStart = null; });
    this.canvas.addEventListener('pointerleave', hideTip);
  }

  /**
   * The lines of the tip at that place, if it has any.
   * @abstract
   * @param {PointerEvent} _event
   * @returns {string[]}
   */
  describe(_event) {
    return [];
  }

  /**
   * @abstract
   * @param {PointerEvent} _event
   */
  click(_event) {}

  /** Returns whether the width has changed. */
  measure() {
    const old = this.width;
    this.nameWidth = Math.min(MAX_NAME_WIDTH, Math.round(this.canvas.clientWidth * 0.3));
    this.width = Math.max(this.canvas.clientWidth - this.nameWidth, 1);
    return this.width !== old;
  }

  /**
   * The mean number of threads in each column of each layer. It notes where each run begins and
   * ends, and then adds up, so that long runs cost no more.
   * @param {number} layerCount
   * @param {number} columns
   * @param {(run: number, add: (layer: number, run: number) => void) => void} place
   */
  countThreads(layerCount, columns, place) {
    const { runs, duration } = this.profile;
    const layers = Array.from({ length: layerCount }, () => new Float64Array(columns + 2));
    /** @type {(counts: Float64Array, time: number, step: number) => void} */
    const addStep = (counts, time, step) => {
      const x = time / duration * columns;
      const column = Math.floor(x);
      counts[column] += step * (column + 1 - x);
      counts[column + 1] += step * (x - column);
    };
    /** @type {(layer: number, run: number) => void} */
    const add = (layer, run) => {
      addStep(layers[layer], runs.start[run], runs.load[run]);
      addStep(layers[layer], runs.start[run] + runs.duration[run], -runs.load[run]);
    };
    for (let run = 0; run < runs.count; run++) place(run, add);
    for (const counts of layers) {
      for (let i = 1; i < counts.length; i++) counts[i] += counts[i - 1];
    }
    return layers;
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} top
   * @param {number} height
   */
  drawRange(context, top, height) {
    const { range } = this.page.view;
    if (!range) return;
    const [from, to] = [this.xOf(range.from), this.xOf(range.to)];
    context.fillStyle = themeValue('veil');
    context.fillRect(this.nameWidth, top, from - this.nameWidth, height);
    context.fillRect(to, top, this.width, height);
    context.strokeStyle = themeValue('accent');
    context.lineWidth = 2;
    context.strokeRect(from, top, to - from, height - 1);
  }

  /** @param {number} time */
  xOf(time) {
    return this.nameWidth + time / this.profile.duration * this.width;
  }

  /** @param {number} x */
  timeAt(x) {
    return clamp((x - this.nameWidth) / this.width, 0, 1) * this.profile.duration;
  }

  /** @param {TimeRange | null} range */
  select(range) {
    this.page.changeSoon({ range: range && this.profile.fitRange(range) });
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
    const isOnNames = event.offsetX < this.nameWidth;
    this.canvas.style.cursor = isOnNames ? 'pointer' : '';
    if (this.dragStart === null) showTip(isOnNames ? [] : this.describe(event), event);
    else this.drag(this.dragStart, event.offsetX);
  }

  /** @param {PointerEvent} event */
  endDrag(event) {
    const start = this.dragStart;
    this.dragStart = null;
    if (start !== null && !this.drag(start, event.offsetX)) this.click(event);
  }

  /**
   * Returns whether the key means something here.
   * @param {string} key
   */
  press(key) {
    const { duration, step } = this.profile;
    const { range } = this.page.view;
    let from = range ? range.from : 0;
    let length = range ? range.to - from : duration / 10;
    const shift = Math.max(length / 2, step);
    switch (key) {
      case 'ArrowLeft': from -= shift; break;
      case 'ArrowRight': from += range ? shift : 0; break;
      case 'ArrowUp': length = Math.min(length * 2, duration); break;
      case 'ArrowDown': length = Math.max(length / 2, duration / this.width); break;
      case 'Escape': this.select(null); return range !== null;
      default: return false;
    }
    from = clamp(from, 0, duration - length);
    this.select({ from, to: from + length });
    return true;
  }
}
