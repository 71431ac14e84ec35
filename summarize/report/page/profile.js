'use strict';
/* exported STATES, NO_STATEMENT, UNKNOWN_STATE, Profile */

/**
 * What flame.c writes. The arrays of numbers are tables, laid out row after row.
 * @typedef {object} Data
 * @property {string} command
 * @property {string} host
 * @property {string} input The first file that was read, or empty.
 * @property {number} moreInputs
 * @property {number} snapshots How many the samples come from; 0 if some come from none.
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
 * @property {string[]} labels
 * @property {number[]} activities state, kind, and the labels of a statement, a waiting function
 *   and its system call.
 * @property {number[]} runActivities
 * @property {Merged | null} merged
 */

/** @typedef {{name: string, tid: number, count: number}} Thread Several, if they are merged. */
/** @typedef {{statement: string, wait: string, state: number, isActive: boolean}} Activity */
/** @typedef {{from: number, to: number}} TimeRange */

/**
 * @typedef {object} Choice
 * @property {TimeRange | null} range
 * @property {boolean[]} threads Whether each is picked.
 * @property {boolean[]} activities
 */

/**
 * Weights by stack. `part` is the part that was blocked, or in a comparison the part that is
 * "after". There each side adds up to 1. `runnable` waited for a CPU, and `unknown` has no state.
 * @typedef {Record<'whole' | 'part' | 'runnable' | 'unknown', Float64Array>} Weights
 */

/** In the order of enum thread_state. */
const STATES = ['unknown', 'running', 'sleeping', 'disk', 'stopped', 'runnable'];
/** In the order of enum activity. */
const KINDS = ['cpu', 'queued', 'lock', 'disk', 'other', 'idle'];
const ACTIVITY_COLUMNS = 5;
const NO_STATEMENT = '(no statement)';
const UNKNOWN_STATE = 'state unknown';

/**
 * Characters that are invisible, or that reorder a line, would let one name pass for another. They
 * become bytes, as the text reports write them: \xe2\x80\xae.
 * @param {string} text
 */
function revealHidden(text) {
  return text.replace(/[\p{Cf}\p{Zl}\p{Zp}]/gu,
    character => encodeURIComponent(character).toLowerCase().replaceAll('%', '\\x'));
}

class Profile {
  /** @param {Data} data */
  constructor(data) {
    data.strings = data.strings.map(revealHidden);
    data.labels = data.labels.map(revealHidden);
    this.data = data;
    this.isComparison = data.after !== '';
    /** One snapshot, in which each sample is a thread. */
    this.isInstant = false;
    /** A range can only be a whole number of these. 0 if time is not merged. */
    this.step = data.merged ? data.merged.step : 0;
    this.runs = new Runs(data);
    this.threads = this.readThreads();
    this.tellsThreadsApart = this.threads.every(({ tid }) => tid);
    this.hasState = STATES.map(() => false);
    for (let at = 0; at < data.activities.length; at += ACTIVITY_COLUMNS) {
      this.hasState[data.activities[at]] = true;
    }
    this.activities = Array.from(
      { length: data.activities.length / ACTIVITY_COLUMNS }, (_, i) => this.readActivity(i));
    /** The sum of all weights: before and after. */
    this.totals = [0, 0];
    /** 0 if there is no time to show. */
    this.duration = 0;
    this.addUp();

    const { leaves } = this.runs;
    this.stackCount = leaves.length;
    /** Stack i is sites[offsets[i]] up to sites[offsets[i + 1]], outermost first. */
    this.offsets = this.findOffsets(leaves);
    this.sites = new Uint32Array(this.offsets[leaves.length]);
    /** The name of each of those sites. */
    this.names = new Uint32Array(this.sites.length);
    leaves.forEach((leaf, stack) => this.readStack(leaf, this.offsets[stack + 1]));
    /** The strings, of which those that name no function are empty. */
    this.functionNames = data.strings.map(() => '');
    for (let at = 0; at < data.sites.length; at += 3) {
      this.functionNames[data.sites[at]] = data.strings[data.sites[at]];
    }
  }

  /** @returns {Thread[]} */
  readThreads() {
    const { runs, data: { threads: table, strings, merged } } = this;
    const threads = Array.from({ length: table.length / 2 }, (_, i) => (
      { name: strings[table[2 * i]], tid: table[2 * i + 1], count: 1 }));
    if (!merged || !merged.byName) return threads;
    /** @type {Thread[]} */
    const groups = [];
    /** @type {Map<string, number>} */
    const groupByName = new Map();
    const groupOf = threads.map(thread => {
      const group = groupByName.get(thread.name) ?? groups.length;
      groupByName.set(thread.name, group);
      const earlier = groups[group];
      groups[group] = earlier ? { name: thread.name, tid: 0, count: earlier.count + 1 } : thread;
      return group;
    });
    runs.thread = runs.thread.map(thread => groupOf[thread]);
    return groups;
  }

  /**
   * @param {number} index
   * @returns {Activity}
   */
  readActivity(index) {
    const { activities, labels } = this.data;
    const row = activities.slice(ACTIVITY_COLUMNS * index, ACTIVITY_COLUMNS * (index + 1));
    const [state, kind] = [STATES[row[0]], KINDS[row[1]]];
    const [statement, waiter, syscall] = row.slice(2).map(label => labels[label]);
    const place = [...new Set([waiter, syscall])].filter(Boolean).join(', in ');
    const prefix = [state, kind].find(word => ['stopped', 'lock', 'disk'].includes(word));
    return {
      statement: statement || NO_STATEMENT,
      wait: place ? [prefix, place].filter(Boolean).join(': ') : this.stateName(state),
      state: row[0],
      isActive: kind !== 'idle',
    };
  }

  addUp() {
    const { runs, data } = this;
    let lastStart = 0;
    for (let i = 0; i < runs.count; i++) {
      this.totals[runs.isAfter[i]] += runs.weight[i];
      this.duration = Math.max(this.duration, runs.start[i] + runs.duration[i]);
      lastStart = Math.max(lastStart, runs.start[i]);
    }
    // A dump does not say where its snapshot ends.
    const isOneDump = !data.snapshots && this.tellsThreadsApart &&
      this.totals[0] + this.totals[1] === this.threads.length;
    this.isInstant = (data.snapshots === 1 || isOneDump) && !data.periodNs && !data.microseconds;
    // Samples of one moment have a length only because each sample is given one.
    const isOneMoment = !lastStart && !data.periodNs && !data.microseconds && data.snapshots < 2;
    if (isOneMoment || this.isInstant) this.duration = 0;
  }

  /** @param {string} state */
  stateName(state) {
    const tellsQueueApart = this.data.periodNs || this.hasState[STATES.indexOf('runnable')];
    /** @type {Record<string, string>} */
    const names = {
      running: tellsQueueApart || !this.data.snapshots ? 'on a CPU' : 'on a CPU or queued for one',
      runnable: 'waiting for a CPU',
      disk: 'on a disk',
      unknown: UNKNOWN_STATE,
    };
    return names[state] || state;
  }

  /** @param {number} weight */
  formatWeight(weight) {
    const { microseconds, periodNs } = this.data;
    if (microseconds) return formatTime(weight);
    return plural(weight, this.isInstant ? 'thread' : 'sample') +
      (periodNs ? ` (${formatTime(weight * periodNs / 1e3)})` : '');
  }

  /**
   * The nearest range that can be told exactly, or null if it is outside the samples.
   * @param {TimeRange} range
   */
  fitRange({ from, to }) {
    const { merged } = this.data;
    if (merged && from < to) {
      const { step, firstStart } = merged;
      const first = from > 0 ? Math.round((from - firstStart) / step) : 0;
      const end = to < this.duration ? Math.round((to - firstStart) / step) : Infinity;
      from = firstStart + first * step;
      to = firstStart + Math.max(end, first + 1) * step;
    }
    [from, to] = [from, to].map(time => clamp(Math.round(time), 0, this.duration));
    return from < to ? { from, to } : null;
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
   * @param {Choice} choice
   * @returns {Weights}
   */
  weigh(choice) {
    const { runs } = this;
    const [whole, part, runnable, unknown] = Array.from(
      { length: 4 }, () => new Float64Array(this.stackCount));
    /** @type {Record<string, Float64Array | undefined>} */
    const byState = { runnable, unknown, sleeping: part, disk: part, stopped: part };
    const byActivity = this.activities.map(({ state }) => byState[STATES[state]]);
    const totals = [0, 0];
    for (let i = 0; i < runs.count; i++) {
      const weight = runs.weight[i] * runs.chosenPart(i, choice);
      if (!weight) continue;
      const also = this.isComparison ? runs.isAfter[i] && part : byActivity[runs.activity[i]];
      totals[runs.isAfter[i]] += weight;
      whole[runs.stack[i]] += weight;
      if (also) also[runs.stack[i]] += weight;
    }
    for (let i = 0; this.isComparison && i < this.stackCount; i++) {
      const before = (whole[i] - part[i]) / (totals[0] || 1);
      part[i] /= totals[1] || 1;
      whole[i] = before + part[i];
    }
    return { whole, part, runnable, unknown };
  }

  /**
   * For each stack, whether it has a name that is wanted.
   * @param {(name: number) => boolean} isWanted
   */
  stacksWith(isWanted) {
    const marked = Uint8Array.from(this.data.strings, (_, name) => Number(isWanted(name)));
    const found = new Uint8Array(this.stackCount);
    for (let stack = 0; stack < this.stackCount; stack++) {
      for (let at = this.offsets[stack]; at < this.offsets[stack + 1] && !found[stack]; at++) {
        found[stack] = marked[this.names[at]];
      }
    }
    return found;
  }

  /**
   * A thread that was renamed counts once.
   * @param {Choice} choice
   * @param {Uint8Array} isCounted By stack.
   */
  countThreads(choice, isCounted) {
    const { runs } = this;
    const isSeen = new Uint8Array(this.threads.length);
    for (let i = 0; i < runs.count; i++) {
      if (isCounted[runs.stack[i]] && runs.chosenPart(i, choice)) isSeen[runs.thread[i]] = 1;
    }
    return new Set(this.threads.filter((_, i) => isSeen[i]).map(({ tid }) => tid)).size;
  }
}
