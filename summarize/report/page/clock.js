'use strict';
/* exported Clock */

/** Lengths that divide a day, for ticks at round times. */
const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200];
const DAY_SECONDS = 86400;

/** Writes times as a clock shows them, or as offsets if the input has no date. */
class Clock {
  /** @param {number} startMs Since 1970, or 0. All other times are microseconds from then. */
  constructor(startMs) {
    this.startMs = startMs;
    this.isUtc = false;
  }

  /**
   * The minutes by which the zone is ahead of UTC.
   * @param {number} time
   */
  offsetAt(time) {
    return this.isUtc ? 0 : -Math.round(new Date(this.startMs + time / 1e3).getTimezoneOffset());
  }

  /** @param {number} time */
  zoneAt(time) {
    const offset = this.offsetAt(time);
    const length = new Date(Math.abs(offset) * 60e3).toISOString().slice(11, 16);
    return offset ? `UTC${offset < 0 ? '-' : '+'}${length}` : 'UTC';
  }

  /**
   * 2024-01-31 23:59:59.999
   * @param {number} time
   */
  stampOf(time) {
    const shifted = this.startMs + Math.round(time / 1e3) + this.offsetAt(time) * 60e3;
    return new Date(shifted).toISOString().slice(0, -1).replace('T', ' ');
  }

  dateText() {
    return `${this.stampOf(0).slice(0, 19)} ${this.zoneAt(0)}`;
  }

  /** @param {number} time */
  timeText(time) {
    return this.startMs ? `${this.stampOf(time).slice(11)} ${this.zoneAt(time)}` : formatTime(time);
  }

  /** @param {TimeRange} range */
  rangeText({ from, to }) {
    const start = this.timeText(from).replace(` ${this.zoneAt(to)}`, '');
    return `from ${start} to ${this.timeText(to)} (${formatTime(to - from)})`;
  }

  /**
   * Round times, at least `least` apart.
   * @param {number} duration
   * @param {number} least
   */
  ticks(duration, least) {
    const power = 10 ** Math.floor(Math.log10(least));
    const isClock = this.startMs && least >= 1e3;
    let step = power * ([1, 2, 5].find(factor => factor * power >= least) || 10);
    if (isClock && step > 1e6) {
      const days = Math.ceil(least / 1e6 / DAY_SECONDS);
      step = 1e6 * (TICK_SECONDS.find(seconds => seconds * 1e6 >= least) || days * DAY_SECONDS);
    }
    const past = isClock ? (this.startMs + this.offsetAt(0) * 60e3) * 1e3 % step : 0;
    const [first, end] = step >= DAY_SECONDS * 1e6 ? [0, 10] : [11, step < 1e6 ? 23 : 19];
    const ticks = [];
    for (let time = past && step - past; time < duration; time += step) {
      ticks.push({ time, text: isClock ? this.stampOf(time).slice(first, end) : formatTime(time) });
    }
    return ticks;
  }
}
