'use strict';
/* exported STATES, Profile, patternOf */

/**
 * What flame.c writes. The arrays of numbers are tables, laid out row after row.
 * @typedef {object} Data
 * @property {string} command
 * @property {string} host
 * @property {string} before In a comparison, the names of the two files; else empty.
 * @property {string} after
 * @property {boolean} microseconds The unit of weights, if that is not samples.
 * @property {number} periodNs The time that a sample stands for, or 0.
 * @property {number} startMs Since 1970, or 0.
 * @property {number} lost
 * @property {string[]} strings
 * @property {number[]} threads name, tid
 * @property {number[]} sites name, file, line
 * @property {number[]} nodes The call tree from node 1 on: how far back the caller is, site.
 * @property {number[]} runs node, thread, state, weight, start (less the previous run's),
 *   duration (0 if the time is unknown), whether it is "after". Times are microseconds.
 */

/** @typedef {{from: number, to: number}} TimeRange */

/**
 * @typedef {object} Choice
 * @property {TimeRange | null} range
 * @property {boolean[]} threads Whether each is picked.
 * @property {boolean[]} states
 */

/**
 * Weights by stack. `part` is the part that was blocked, or in a comparison the part that is
 * "after". There each side adds up to 1. `runnable` waited for a CPU.
 * @typedef {{whole: Float64Array, part: Float64Array, runnable: Float64Array}} Weights
 */

/** In the order of enum thread_state. */
const STATES = ['unknown', 'running', 'sleeping', 'disk', 'stopped', 'runnable'];

/**
 * A test for names. It finds the text itself too, since C++ names are poor regular expressions,
 * and it ignores case unless the text has a capital.
 * @param {string} text
 * @returns {(name: string) => boolean}
 */
function patternOf(text) {
  const ignoresCase = text === text.toLowerCase();
  /** @param {string} name */
  const contains = name => (ignoresCase ? name.toLowerCase() : name).includes(text);
  try {
    const regex = new RegExp(text, ignoresCase ? 'i' : '');
    return name => regex.test(name) || contains(name);
  } catch (error) {
    return contains;
  }
}

/**
 * As the text reports write it: \xe2\x80\xae.
 * @param {string} character
 */
function encodeAsBytes(character) {
  return encodeURIComponent(character).toLowerCase().replaceAll('%', '\\x');
}

class Profile {
  /** @param {Data} data */
  constructor(data) {
    const count = data.runs.length / 7;
    // Characters that are invisible, or that reorder a line, would let one name pass for another.
    data.strings = data.strings.map(text => text.replace(/[\p{Cf}\p{Zl}\p{Zp}]/gu, encodeAsBytes));
    this.data = data;
    this.isComparison = data.after !== '';
    this.threads = Array.from({ length: data.threads.length / 2 }, (_, i) => (
      { name: data.strings[data.threads[2 * i]], tid: data.threads[2 * i + 1] }));
    this.runs = {
      count,
      stack: new Uint32Array(count),
      thread: new Uint32Array(count),
      state: new Uint8Array(count),
      weight: new Float64Array(count),
      start: new Float64Array(count),
      duration: new Float64Array(count),
      isAfter: new Uint8Array(count),
    };
    this.duration = 0;
    this.hasState = STATES.map(() => false);
    /** The sum of all weights: before and after. */
    this.totals = [0, 0];

    const leaves = this.readRuns();
    this.stackCount = leaves.length;
    /** Stack i is sites[offsets[i]] up to sites[offsets[i + 1]], outermost first. */
    this.offsets = this.findOffsets(leaves);
    this.sites = new Uint32Array(this.offsets[leaves.length]);
    /** The name of each of those sites. */
    this.names = new Uint32Array(this.sites.length);
    leaves.forEach((leaf, stack) => this.readStack(leaf, this.offsets[stack + 1]));
  }

  /** Returns each stack's node. */
  readRuns() {
    const { runs, data: { runs: table, nodes } } = this;
    const stackOfNode = new Int32Array(nodes.length / 2 + 1).fill(-1);
    /** @type {number[]} */
    const leaves = [];
    for (let i = 0, at = 0, start = 0; i < runs.count; i++, at += 7) {
      const node = table[at];
      if (stackOfNode[node] < 0) stackOfNode[node] = leaves.push(node) - 1;
      start += table[at + 4];
      runs.stack[i] = stackOfNode[node];
      runs.thread[i] = table[at + 1];
      runs.state[i] = table[at + 2];
      runs.weight[i] = table[at + 3];
      runs.start[i] = start;
      runs.duration[i] = table[at + 5];
      runs.isAfter[i] = table[at + 6];
      this.hasState[runs.state[i]] = true;
      this.totals[runs.isAfter[i]] += runs.weight[i];
      if (!this.isComparison) this.duration = Math.max(this.duration, start + runs.duration[i]);
    }
    return leaves;
  }

  /** @param {number[]} leaves */
  findOffsets(leaves) {
    const { nodes } = this.data;
    const depths = new Uint32Array(nodes.length / 2 + 1);
    const offsets = new Uint32Array(leaves.length + 1);
    for (let node = 1; node < depths.length; node++) {
      depths[node] = depths[node - nodes[2 * node - 2]] + 1;
    }
    leaves.forEach((leaf, i) => { offsets[i + 1] = offsets[i] + depths[leaf]; });
    return offsets;
  }

  /**
   * @param {number} leaf
   * @param {number} end
   */
  readStack(leaf, end) {
    const { nodes, sites } = this.data;
    for (let node = leaf, at = end - 1; node; node -= nodes[2 * node - 2], at--) {
      this.sites[at] = nodes[2 * node - 1];
      this.names[at] = sites[3 * this.sites[at]];
    }
  }

  /**
   * "file:line", a module's path, or nothing.
   * @param {number} site
   */
  placeOf(site) {
    const { sites, strings } = this.data;
    return strings[sites[3 * site + 1]] + (sites[3 * site + 2] ? `:${sites[3 * site + 2]}` : '');
  }

  /**
   * A run that reaches out of the range counts in proportion.
   * @param {Choice} choice
   * @returns {Weights}
   */
  weigh({ range, threads, states }) {
    const { runs } = this;
    const whole = new Float64Array(this.stackCount);
    const part = new Float64Array(this.stackCount);
    const runnable = new Float64Array(this.stackCount);
    const isBlocked = STATES.map(state => ['sleeping', 'disk', 'stopped'].includes(state));
    const totals = [0, 0];
    for (let i = 0; i < runs.count; i++) {
      if (!threads[runs.thread[i]] || !states[runs.state[i]]) continue;
      let weight = runs.weight[i];
      if (range) {
        const end = runs.start[i] + runs.duration[i];
        const overlap = Math.min(range.to, end) - Math.max(range.from, runs.start[i]);
        if (overlap <= 0) continue;
        weight *= overlap / runs.duration[i];
      }
      totals[runs.isAfter[i]] += weight;
      whole[runs.stack[i]] += weight;
      if (STATES[runs.state[i]] === 'runnable') runnable[runs.stack[i]] += weight;
      if (this.isComparison ? runs.isAfter[i] : isBlocked[runs.state[i]]) {
        part[runs.stack[i]] += weight;
      }
    }
    for (let i = 0; this.isComparison && i < this.stackCount; i++) {
      const before = (whole[i] - part[i]) / (totals[0] || 1);
      part[i] /= totals[1] || 1;
      whole[i] = before + part[i];
    }
    return { whole, part, runnable };
  }

  /**
   * The sums over the stacks that have a marked name, each counted once.
   * @param {Weights} weights
   * @param {boolean[]} marked By name.
   */
  weighMarked(weights, marked) {
    const sum = { whole: 0, part: 0 };
    for (let stack = 0; stack < this.stackCount; stack++) {
      const end = this.offsets[stack + 1];
      let at = weights.whole[stack] ? this.offsets[stack] : end;
      while (at < end && !marked[this.names[at]]) at++;
      if (at === end) continue;
      sum.whole += weights.whole[stack];
      sum.part += weights.part[stack];
    }
    return sum;
  }
}
