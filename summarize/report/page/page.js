'use strict';

/** Wires the controls to the graph and the strip. */
class Page {
  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    /** @type {Choice} */
    this.choice = {
      range: null, threads: profile.threads.map(() => true), states: STATES.map(() => true),
    };
    this.isInverted = false;
    this.isUpdateDue = false;
    this.search = element('search', HTMLInputElement);
    this.threads = element('threads', HTMLInputElement);
    this.graph = new Graph(this.buildTree());
    this.graph.onZoom = () => this.showSelection();
    this.strip = new Strip(profile, this.choice, () => this.updateSoon(), pattern => {
      this.threads.value = this.threads.value === pattern ? '' : pattern;
      this.pickThreads();
    });
    this.showHeader();
    this.showLegend();
    this.showThreadNames();
    this.listen();
    this.show(this.graph.tree);
  }

  listen() {
    const prefersDark = matchMedia('(prefers-color-scheme: dark)');
    this.setTheme(prefersDark.matches);
    prefersDark.addEventListener('change', () => this.setTheme(prefersDark.matches));
    this.search.addEventListener('input', () => this.markMatches());
    this.threads.addEventListener('input', () => this.pickThreads());
    const keyByButton = { 'invert': 'i', 'reset': '0', 'theme': 'd', 'help-button': '?' };
    for (const [id, key] of Object.entries(keyByButton)) {
      element(id, HTMLElement).addEventListener('click', () => this.press(key));
    }
    document.addEventListener('keydown', event => {
      if (!event.ctrlKey && !event.metaKey && !event.altKey && this.route(event)) {
        event.preventDefault();
      }
    });
  }

  showHeader() {
    const { data, totals, duration, isComparison } = this.profile;
    const [before, after] = totals.map(sum => formatWeight(data, sum));
    const facts = isComparison ? [`${before} → ${after}`] : [];
    let title = (data.command || 'Flame graph') + (data.host ? ` on ${data.host}` : '');
    if (isComparison) title = `${data.before} → ${data.after}`;
    else if (data.startMs) facts.unshift(new Date(data.startMs).toLocaleString('sv'));
    if (duration && data.periodNs) facts.push(`recorded for ${formatTime(duration)}`);
    if (data.lost) facts.push(`${data.lost.toLocaleString('en-US')} lost`);
    document.title = `${title} - stackpmp`;
    element('title', HTMLElement).textContent = title;
    element('subtitle', HTMLElement).textContent = facts.join(' · ');
    element('timeline', HTMLElement).hidden = !duration;
  }

  showLegend() {
    /** @type {(tag: string, name: string) => HTMLElement} */
    const addEntry = (tag, name) => {
      const entry = Object.assign(document.createElement(tag), { textContent: name });
      entry.style.setProperty('--swatch', `var(--${name})`);
      return element('legend', HTMLElement).appendChild(entry);
    };
    if (this.profile.isComparison) {
      addEntry('span', 'grew');
      addEntry('span', 'shrank');
      return;
    }
    const states = STACKING.filter(state => this.profile.hasState[state]);
    if (states.every(state => STATES[state] === 'unknown')) return;
    for (const state of states) {
      const button = addEntry('button', STATES[state]);
      button.title = 'Show or hide the samples in this state';
      button.dataset.state = String(state);
      button.addEventListener('click', () => {
        this.choice.states[state] = !this.choice.states[state];
        this.update();
      });
    }
  }

  showThreadNames() {
    const names = new Set(this.profile.threads.map(({ name }) => name));
    for (const name of [...names].filter(Boolean).sort().slice(0, 1000)) {
      element('thread-names', HTMLElement).append(new Option(name));
    }
    this.threads.hidden = this.profile.threads.length < 2;
  }

  showSelection() {
    const { range, threads } = this.choice;
    const { tree, zoomed } = this.graph;
    const facts = [];
    if (!this.profile.isComparison) facts.push(formatWeight(this.profile.data, tree.root.whole));
    if (threads.length > 1) {
      const picked = threads.filter(Boolean).length;
      const all = plural(threads.length, 'thread');
      facts.push(picked < threads.length ? `${picked} of ${all}` : all);
    }
    if (range) facts.push(`from ${formatTime(range.from)} to ${formatTime(range.to)}`);
    if (zoomed.parent) facts.push(`zoomed to ${tree.nameOf(zoomed)}`);
    if (this.isInverted) facts.push('innermost frames first');
    if (this.profile.isComparison) facts.push('width is the mean of both shares');
    if (!range && this.profile.duration) facts.push('drag over the strip to select a time');
    element('selection', HTMLElement).textContent = facts.join(' · ');
    element('invert', HTMLElement).setAttribute('aria-pressed', String(this.isInverted));
    for (const button of element('legend', HTMLElement).querySelectorAll('button')) {
      button.setAttribute('aria-pressed', String(this.choice.states[Number(button.dataset.state)]));
    }
  }

  buildTree() {
    return new Tree(this.profile, this.profile.weigh(this.choice), this.isInverted);
  }

  /** @param {Tree} tree */
  show(tree) {
    this.graph.show(tree);
    this.strip.draw();
    this.showMatched();
    this.showSelection();
  }

  update() {
    this.isUpdateDue = false;
    this.show(this.buildTree());
  }

  /** A drag sends more events than there are frames to draw. */
  updateSoon() {
    if (!this.isUpdateDue) requestAnimationFrame(() => this.update());
    this.isUpdateDue = true;
  }

  pickThreads() {
    const matches = patternOf(this.threads.value);
    this.choice.threads = this.profile.threads.map(
      ({ name, tid }) => matches(name) || (tid !== 0 && matches(String(tid))));
    this.update();
  }

  markMatches() {
    const text = this.search.value;
    this.graph.marked = text ? this.profile.data.strings.map(patternOf(text)) : null;
    this.graph.draw();
    this.showMatched();
  }

  showMatched() {
    const { marked, tree } = this.graph;
    const sum = marked && this.profile.weighMarked(tree.weights, marked);
    const text = sum && (sum.whole ? `${this.graph.shareText(sum)} matched` : 'no match');
    element('matched', HTMLElement).textContent = text;
  }

  /** @param {number} step */
  zoomToMatch(step) {
    const { marked, tree, zoomed } = this.graph;
    const found = marked ? tree.findMarked(marked) : [];
    const index = found.indexOf(zoomed);
    const next = found[index < 0 ? 0 : (index + step + found.length) % found.length];
    if (next) this.graph.zoom(next);
  }

  /** @param {boolean} isDark */
  setTheme(isDark) {
    document.documentElement.dataset.theme = isDark ? 'dark' : 'light';
    this.strip.paint();
    this.graph.draw();
  }

  invert() {
    this.isInverted = !this.isInverted;
    this.graph.box.scrollTop = 0;
    this.update();
  }

  reset() {
    this.choice.range = null;
    this.choice.states.fill(true);
    this.isInverted = false;
    this.search.value = this.threads.value = '';
    this.graph.marked = null;
    this.graph.zoomed = this.graph.tree.root;
    this.graph.box.scrollTop = 0;
    this.pickThreads();
  }

  async copyStack() {
    const detail = element('detail', HTMLElement);
    try {
      await navigator.clipboard.writeText(this.graph.stackText());
      detail.textContent = 'Copied the stack.';
    } catch (error) {
      detail.textContent = 'The browser does not let this page copy.';
    }
  }

  /**
   * Gives a key to whatever has the focus. Returns whether it was used.
   * @param {KeyboardEvent} event
   */
  route({ key, target }) {
    if (element('help', HTMLDialogElement).open) return false;
    if (target instanceof HTMLInputElement) {
      if (key === 'Enter' || key === 'Escape') this.graph.canvas.focus();
      if (key !== 'Escape') return false;
      target.value = '';
      return target.dispatchEvent(new Event('input'));
    }
    if (target instanceof HTMLButtonElement && key === 'Enter') return false;
    return (target === this.strip.canvas && this.strip.press(key)) || this.graph.press(key) ||
      this.press(key);
  }

  /** @param {string} key */
  press(key) {
    const isOnStrip = document.activeElement === this.strip.canvas;
    switch (key) {
      case '/': this.search.focus(); this.search.select(); break;
      case 't': this.threads.focus(); this.threads.select(); break;
      case 's': (isOnStrip ? this.graph : this.strip).canvas.focus(); break;
      case 'n': this.zoomToMatch(1); break;
      case 'N': this.zoomToMatch(-1); break;
      case 'i': this.invert(); break;
      case 'c': this.copyStack(); break;
      case 'd': this.setTheme(document.documentElement.dataset.theme !== 'dark'); break;
      case '0': this.reset(); break;
      case '?': element('help', HTMLDialogElement).showModal(); break;
      default: return false;
    }
    return true;
  }
}

new Page(new Profile(JSON.parse(element('data', HTMLScriptElement).text)));
