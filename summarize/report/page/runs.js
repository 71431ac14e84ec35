'use strict';
/* exported Runs */

/**
 * The runs that were too short to keep one by one. Times are microseconds.
 * @typedef {object} Merged
 * @property {number} step The length of the steps in which they are added up.
 * @property {number} firstStart When the first step begins: at 0, or before.
 * @property {number} end
 * @property {boolean} byName Whether threads of one name are added up too.
 * @property {number} count Of sums.
 * @property {string} sums Numbers, in groups. A group begins with its step (less the previous
 *   group's), thread, activity, thread time, and count of sums. A sum is twice its node (less the
 *   previous sum's), plus 1 if a weight follows; else the weight is 1.
 */

const DIGITS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_';

/**
 * Each call of the result gives the next number. A digit has five bits, the lowest first, and the
 * digits from 32 on say that more follow.
 * @param {string} text
 */
function numbersIn(text) {
  const values = Array.from({ length: 128 }, (_, i) => DIGITS.indexOf(String.fromCharCode(i)));
  let at = 0;
  return () => {
    let number = 0;
    for (let unit = 1, digit = 32; digit >= 32; unit *= 32) {
      digit = values[text.charCodeAt(at++)];
      number += digit % 32 * unit;
    }
    return number;
  };
}

/** All samples, in columns. Each run's weight is spread evenly over its time. */
class Runs {
  /** @param {Data} data */
  constructor(data) {
    this.count = data.runActivities.length + (data.merged ? data.merged.count : 0);
    this.stack = new Uint32Array(this.count);
    this.thread = new Uint32Array(this.count);
    this.activity = new Uint32Array(this.count);
    this.weight = new Float64Array(this.count);
    this.start = new Float64Array(this.count);
    this.duration = new Float64Array(this.count);
    /** How many threads it stands for, on average. */
    this.load = new Float32Array(this.count).fill(1);
    this.isAfter = new Uint8Array(this.count);
    /** @type {number[]} The node of each stack. */
    this.leaves = [];
    this.stackOfNode = new Int32Array(data.nodes.length / 2 + 1).fill(-1);
    this.readExact(data);
    if (data.merged) this.readMerged(data.merged, data.runActivities.length);
  }

  /** @param {number} node */
  stackOf(node) {
    if (this.stackOfNode[node] < 0) this.stackOfNode[node] = this.leaves.push(node) - 1;
    return this.stackOfNode[node];
  }

  /** @param {Data} data */
  readExact({ runs: table, runActivities }) {
    for (let i = 0, at = 0, start = 0; i < runActivities.length; i++, at += 7) {
      start += table[at + 4];
      this.stack[i] = this.stackOf(table[at]);
      this.thread[i] = table[at + 1];
      this.activity[i] = runActivities[i];
      this.weight[i] = table[at + 3];
      this.start[i] = start;
      this.duration[i] = table[at + 5];
      this.isAfter[i] = table[at + 6];
    }
  }

  /**
   * @param {Merged} merged
   * @param {number} first
   */
  readMerged({ step, firstStart, end: lastEnd, sums }, first) {
    const next = numbersIn(sums);
    for (let i = first, stepStart = firstStart; i < this.count;) {
      stepStart += next() * step;
      const [thread, activity, time, count] = [next(), next(), next(), next()];
      const start = Math.max(stepStart, 0);
      const duration = Math.max(Math.min(stepStart + step, lastEnd) - start, 1);
      const end = i + count;
      let weight = 0;
      for (let at = i, node = 0; at < end; at++) {
        const number = next();
        node += Math.floor(number / 2);
        this.stack[at] = this.stackOf(node);
        this.weight[at] = number % 2 ? next() : 1;
        weight += this.weight[at];
      }
      for (; i < end; i++) {
        this.thread[i] = thread;
        this.activity[i] = activity;
        this.start[i] = start;
        this.duration[i] = duration;
        this.load[i] = time / duration * this.weight[i] / weight;
      }
    }
  }

  /**
   * How much of a run is chosen, from 0 to 1. It may reach out of the range.
   * @param {number} run
   * @param {Choice} choice
   */
  chosenPart(run, { range, threads, activities }) {
    if (!threads[this.thread[run]] || !activities[this.activity[run]]) return 0;
    if (!range) return 1;
    const start = this.start[run];
    const overlap = Math.min(range.to, start + this.duration[run]) - Math.max(range.from, start);
    return overlap > 0 ? overlap / this.duration[run] : 0;
  }
}
