'use strict';
/* exported viewOf, Address, marksOf, choiceOf */

/**
 * All that the user has set. It holds names and not indexes, so that it also suits a page that was
 * made anew from later samples.
 * @typedef {object} View
 * @property {TimeRange | null} range
 * @property {string} search
 * @property {string} threads
 * @property {string[]} hide States.
 * @property {string} statement The one that is picked, or empty.
 * @property {string} wait
 * @property {boolean} active Whether idle threads are left out.
 * @property {string} by What the chart tells apart, if the user has chosen.
 * @property {boolean} invert
 * @property {string[]} outer The zoom: the functions that stacks begin with, from the outermost.
 * @property {string[]} inner The same from the innermost.
 * @property {boolean} table
 * @property {string} sort A column of the table, after a minus sign if the least come first.
 * @property {boolean} utc
 */

const TEXT_FIELDS = /** @type {const} */ (['search', 'threads', 'statement', 'wait', 'by', 'sort']);
const FLAG_FIELDS = /** @type {const} */ (['active', 'invert', 'table', 'utc']);
const LIST_FIELDS = /** @type {const} */ (['hide', 'outer', 'inner']);
/** Browsers refuse a page that changes its address many times a second. */
const ADDRESS_DELAY_MS = 100;

/**
 * @param {Profile} profile
 * @param {string} fragment Of an address, without its #.
 */
function viewOf(profile, fragment) {
  const fields = new URLSearchParams(fragment);
  const [from, to] = ['from', 'to'].map(
    key => parseFloat(fields.get(key) || '') - profile.data.startMs * 1e3);
  const view = /** @type {View} */ ({ range: profile.fitRange({ from, to }) });
  for (const key of TEXT_FIELDS) view[key] = fields.get(key) || '';
  for (const key of FLAG_FIELDS) view[key] = fields.has(key);
  for (const key of LIST_FIELDS) view[key] = fields.getAll(key);
  return view;
}

/** Keeps the view in the page's address. */
class Address {
  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.timer = 0;
    /** @type {string | null} Not written yet. */
    this.due = null;
  }

  read() {
    this.due = null;
    return viewOf(this.profile, location.hash.slice(1));
  }

  /** @param {View} view */
  fragmentOf(view) {
    const fields = new URLSearchParams();
    for (const [key, time] of Object.entries(view.range || {})) {
      fields.set(key, String(this.profile.data.startMs * 1e3 + time));
    }
    for (const key of TEXT_FIELDS) if (view[key]) fields.set(key, view[key]);
    for (const key of FLAG_FIELDS) if (view[key]) fields.set(key, '1');
    for (const key of LIST_FIELDS) view[key].forEach(item => fields.append(key, item));
    return `#${fields}`;
  }

  /** @param {View} view */
  replace(view) {
    this.due = this.fragmentOf(view);
    this.timer = this.timer || setTimeout(() => this.flush(), ADDRESS_DELAY_MS);
  }

  /**
   * Makes a step that Back undoes.
   * @param {View} view
   */
  push(view) {
    const fragment = this.fragmentOf(view);
    this.flush();
    if (fragment !== (location.hash || '#')) history.pushState(null, '', fragment);
  }

  flush() {
    clearTimeout(this.timer);
    if (this.due) history.replaceState(null, '', this.due);
    this.timer = 0;
    this.due = null;
  }
}

/**
 * Which of the names a text finds. It is plain text if some name has it, since C++ names are poor
 * regular expressions, and also if it is all in brackets, as a module's name is. Case counts only
 * if the text has a capital.
 * @param {string} text
 * @param {string[]} names
 */
function marksOf(text, names) {
  const ignoresCase = text === text.toLowerCase();
  const plain = names.map(name => (ignoresCase ? name.toLowerCase() : name).includes(text));
  if (plain.includes(true) || /^\[[^\]]*\]$/.test(text)) return plain;
  try {
    const regex = new RegExp(text, ignoresCase ? 'i' : '');
    return names.map(name => name !== '' && regex.test(name));
  } catch (error) {
    return plain;
  }
}

/**
 * The threads that one entry of a list means: ids, a name and an id, or a pattern for either.
 * @param {string} text
 * @param {Thread[]} threads
 */
function threadsOfEntry(text, threads) {
  const ids = /^[\d\s]+$/.test(text) ? text.split(/\s+/).map(Number) : [];
  const exact = threads.map(({ name, tid }) => ids.includes(tid) || text === `${name} ${tid}`);
  if (exact.includes(true)) return exact;
  const marks = marksOf(text, threads.flatMap(({ name, tid }) => [name, tid ? String(tid) : '']));
  return threads.map((_, i) => marks[2 * i] || marks[2 * i + 1]);
}

/**
 * @param {string} text Entries between commas.
 * @param {Thread[]} threads
 */
function pickThreads(text, threads) {
  const whole = threadsOfEntry(text, threads);
  if (whole.includes(true)) return whole;
  const lists = text.split(',').map(entry => entry.trim()).filter(Boolean)
    .map(entry => threadsOfEntry(entry, threads));
  return threads.map((_, i) => lists.some(list => list[i]));
}

/**
 * @param {Profile} profile
 * @param {View} view
 * @returns {Choice}
 */
function choiceOf(profile, { range, threads, hide, statement, wait, active }) {
  return {
    range,
    threads: pickThreads(threads.trim(), profile.threads),
    activities: profile.activities.map(activity => !hide.includes(STATES[activity.state]) &&
      (activity.isActive || !(active || statement || wait)) &&
      (!statement || activity.statement === statement) && (!wait || activity.wait === wait)),
  };
}
