'use strict';
/* exported Tree */

/**
 * @typedef {object} Frame
 * @property {number} name An index into the strings; -1 for the root.
 * @property {Frame | null} parent
 * @property {number} depth
 * @property {number} first Its stacks are tree.order[first] up to tree.order[end].
 * @property {number} end
 * @property {number} left Where it begins, in units of weight.
 * @property {number} whole
 * @property {number} part
 * @property {number} runnable
 * @property {number} unknown
 * @property {Frame[] | null} children Null until they are needed.
 */

/** @typedef {{whole: number, part: number}} Sum */

/** Stacks merged by name. Only what is looked at is ever built, which keeps huge profiles quick. */
class Tree {
  /**
   * @param {Profile} profile
   * @param {Choice} choice
   * @param {boolean} isInverted
   * @param {string[]} limit The names that its stacks must have at their other end.
   */
  constructor(profile, choice, isInverted, limit) {
    this.profile = profile;
    this.choice = choice;
    this.weights = profile.weigh(choice);
    /** Shares are of this, which includes the stacks beyond the limit. */
    this.total = this.weights.whole.reduce((sum, weight) => sum + weight, 0);
    this.isInverted = isInverted;
    this.limit = limit;
    this.order = new Uint32Array(profile.stackCount);
    this.scratch = new Uint32Array(profile.stackCount);
    this.childOfStack = new Int32Array(profile.stackCount);
    this.childOfName = new Int32Array(profile.data.strings.length).fill(-1);
    this.root = Tree.emptyFrame(-1, null);
    for (let stack = 0; stack < profile.stackCount; stack++) {
      if (this.weights.whole[stack] > 0 && this.isWithinLimit(stack)) {
        this.order[this.count(this.root, stack)] = stack;
      }
    }
  }

  /** @param {number} stack */
  isWithinLimit(stack) {
    const { offsets, names, data: { strings } } = this.profile;
    const depth = offsets[stack + 1] - offsets[stack];
    return this.limit.every((name, i) => (
      i < depth && strings[names[this.position(stack, depth - i)]] === name));
  }

  /**
   * The weights that were on a CPU, waited for one, were blocked, and have no state.
   * @param {Frame} frame
   */
  static partsOf({ whole, part, runnable, unknown }) {
    return [whole - runnable - part - unknown, runnable, part, unknown];
  }

  /**
   * @param {number} name
   * @param {Frame | null} parent
   * @returns {Frame}
   */
  static emptyFrame(name, parent) {
    const depth = parent ? parent.depth + 1 : 0;
    return {
      name, parent, depth, first: 0, end: 0, left: 0, whole: 0, part: 0, runnable: 0,
      unknown: 0, children: null,
    };
  }

  /**
   * Returns how many stacks the frame had before.
   * @param {Frame} frame
   * @param {number} stack
   */
  count(frame, stack) {
    frame.whole += this.weights.whole[stack];
    frame.part += this.weights.part[stack];
    frame.runnable += this.weights.runnable[stack];
    frame.unknown += this.weights.unknown[stack];
    return frame.end++;
  }

  /**
   * Where a stack's frame at that depth is in profile.sites, or -1 if it is not so deep.
   * @param {number} stack
   * @param {number} depth
   */
  position(stack, depth) {
    const first = this.profile.offsets[stack];
    const end = this.profile.offsets[stack + 1];
    if (depth > end - first) return -1;
    return this.isInverted ? end - depth : first + depth - 1;
  }

  /**
   * Widest first.
   * @param {Frame} frame
   */
  childrenOf(frame) {
    if (!frame.children) frame.children = this.arrange(frame, this.findChildren(frame));
    return frame.children;
  }

  /** @param {Frame} frame */
  findChildren(frame) {
    /** @type {Frame[]} */
    const children = [];
    for (let i = frame.first; i < frame.end; i++) {
      const stack = this.order[i];
      const at = this.position(stack, frame.depth + 1);
      this.childOfStack[stack] = -1;
      if (at < 0) continue;
      const name = this.profile.names[at];
      if (this.childOfName[name] < 0) {
        this.childOfName[name] = children.push(Tree.emptyFrame(name, frame)) - 1;
      }
      this.childOfStack[stack] = this.childOfName[name];
      this.count(children[this.childOfName[name]], stack);
    }
    for (const child of children) this.childOfName[child.name] = -1;
    return children;
  }

  /**
   * Sorts the children, and the frame's stacks by child.
   * @param {Frame} frame
   * @param {Frame[]} children
   */
  arrange(frame, children) {
    const sorted = [...children].sort((a, b) => b.whole - a.whole || a.name - b.name);
    let { first, left } = frame;
    for (const child of sorted) {
      child.first = first;
      child.left = left;
      first += child.end;
      left += child.whole;
      child.end = child.first;
    }
    for (let i = frame.first; i < frame.end; i++) {
      const child = this.childOfStack[this.order[i]];
      this.scratch[child < 0 ? first++ : children[child].end++] = this.order[i];
    }
    for (let i = frame.first; i < frame.end; i++) this.order[i] = this.scratch[i];
    return sorted;
  }

  /** @param {Frame} frame */
  nameOf(frame) {
    if (frame.parent) return this.profile.data.strings[frame.name];
    return this.limit.length ? `all within ${this.limit[this.limit.length - 1]}` : 'all';
  }

  /**
   * The names that lead to a frame.
   * @param {Frame} frame
   */
  pathOf(frame) {
    const path = [];
    for (let at = frame; at.parent; at = at.parent) path.push(this.nameOf(at));
    return path.reverse();
  }

  /**
   * Follows a path as far as it exists.
   * @param {string[]} path
   */
  follow(path) {
    let frame = this.root;
    for (const name of path) {
      const child = this.childrenOf(frame).find(one => this.nameOf(one) === name);
      if (!child) break;
      frame = child;
    }
    return frame;
  }

  /**
   * For each stack, whether it is one of the frame's.
   * @param {Frame} frame
   */
  stacksOf(frame) {
    const found = new Uint8Array(this.profile.stackCount);
    for (let i = frame.first; i < frame.end; i++) found[this.order[i]] = 1;
    return found;
  }

  /** @param {Uint8Array} isCounted By stack. */
  weighStacks(isCounted) {
    const sum = { whole: 0, part: 0 };
    isCounted.forEach((counts, stack) => counts && this.addStack(sum, stack));
    return sum;
  }

  /**
   * @param {Sum} sum
   * @param {number} stack
   */
  addStack(sum, stack) {
    sum.whole += this.weights.whole[stack];
    sum.part += this.weights.part[stack];
  }

  /**
   * A share of everything that is selected.
   * @param {Sum} sum
   */
  shareText({ whole, part }) {
    if (!this.profile.isComparison) return percent(whole / this.total);
    return `${percent(whole - part)} → ${percent(part)} (${formatPoints(2 * part - whole)} points)`;
  }

  /**
   * The functions in a frame's stacks. One that recurs counts once in a stack.
   * @param {Frame} frame
   */
  functionsIn(frame) {
    const { offsets, names, data: { strings } } = this.profile;
    const rows = strings.map((_, name) => (
      { name, self: { whole: 0, part: 0 }, total: { whole: 0, part: 0 }, lastStack: -1 }));
    for (const stack of this.order.subarray(frame.first, frame.end)) {
      for (let at = offsets[stack]; at < offsets[stack + 1]; at++) {
        const row = rows[names[at]];
        if (row.lastStack !== stack) this.addStack(row.total, stack);
        if (at + 1 === offsets[stack + 1]) this.addStack(row.self, stack);
        row.lastStack = stack;
      }
    }
    return rows.filter(({ total }) => total.whole);
  }

  /**
   * The source lines of a frame, with their weights, heaviest first.
   * @param {Frame} frame
   */
  placesOf(frame) {
    /** @type {Map<number, number>} */
    const bySite = new Map();
    for (let i = frame.first; frame.parent && i < frame.end; i++) {
      const site = this.profile.sites[this.position(this.order[i], frame.depth)];
      bySite.set(site, (bySite.get(site) || 0) + this.weights.whole[this.order[i]]);
    }
    return [...bySite].map(([site, weight]) => ({ place: this.profile.placeOf(site), weight }))
      .filter(({ place }) => place).sort((a, b) => b.weight - a.weight);
  }

  /**
   * The outermost frames that have a marked name, heaviest first.
   * @param {boolean[]} marked
   */
  findMarked(marked) {
    const found = [];
    const pending = [this.root];
    for (let frame; (frame = pending.pop());) {
      if (marked[frame.name]) {
        found.push(frame);
      } else if (this.leadsToMarked(frame, marked)) {
        for (const child of this.childrenOf(frame)) pending.push(child);
      }
    }
    return found.sort((a, b) => b.whole - a.whole);
  }

  /**
   * @param {Frame} frame
   * @param {boolean[]} marked
   */
  leadsToMarked(frame, marked) {
    for (let i = frame.first; i < frame.end; i++) {
      const stack = this.order[i];
      for (let depth = frame.depth + 1, at; (at = this.position(stack, depth)) >= 0; depth++) {
        if (marked[this.profile.names[at]]) return true;
      }
    }
    return false;
  }
}
