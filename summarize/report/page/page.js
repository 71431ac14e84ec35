'use strict';

/** Holds the view, and wires the controls to the parts that show it. */
class Page {
  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.address = new Address(profile);
    this.view = this.address.read();
    this.clock = new Clock(profile.data.startMs);
    this.isUpdateDue = false;
    /** What the graph's tree was built for. */
    this.treeKey = '';
    /** @type {Frame[] | null} The boxes that match the search, once they have been needed. */
    this.matches = null;
    /** @type {Graph} */
    this.graph = new Graph(this.buildTree(), path => this.step(
      { [this.view.invert ? 'inner' : 'outer']: path }));
    /** @type {Strip} */
    this.strip = new Strip(this);
    /** @type {Chart} */
    this.chart = new Chart(this);
    /** @type {Table} */
    this.table = new Table(this);
    this.search = element('search', HTMLInputElement);
    this.threads = element('threads', HTMLInputElement);
    this.showLegend();
    this.showThreadNames();
    element('timeline', HTMLElement).hidden = !profile.duration;
    element('zone', HTMLElement).hidden = !profile.data.startMs;
    this.listen();
    this.update();
  }

  listen() {
    const prefersDark = matchMedia('(prefers-color-scheme: dark)');
    document.documentElement.dataset.theme = prefersDark.matches ? 'dark' : 'light';
    prefersDark.addEventListener('change', () => this.setTheme(prefersDark.matches));
    this.search.addEventListener('input', () => this.change({ search: this.search.value }));
    this.threads.addEventListener('input', () => this.change({ threads: this.threads.value }));
    const keyByButton = {
      'invert': 'i', 'reset': '0', 'theme': 'd', 'help-button': '?', 'functions': 'f', 'zone': 'z',
      'cpu': 'u', 'active': 'a', 'copy': 'c',
    };
    for (const [id, key] of Object.entries(keyByButton)) {
      element(id, HTMLElement).addEventListener('click', () => this.press(key));
    }
    document.addEventListener('keydown', event => {
      if (!event.ctrlKey && !event.metaKey && !event.altKey && this.route(event)) {
        event.preventDefault();
      }
    });
    document.addEventListener('scroll', hideTip, { capture: true });
    addEventListener('popstate', () => {
      this.view = this.address.read();
      this.update();
    });
    addEventListener('resize', () => this.updateSoon());
  }

  /** @param {Partial<View>} changes */
  change(changes) {
    this.address.replace(Object.assign(this.view, changes));
    this.update();
  }

  /** @param {Partial<View>} changes */
  changeSoon(changes) {
    this.address.replace(Object.assign(this.view, changes));
    this.updateSoon();
  }

  /**
   * A change that Back undoes.
   * @param {Partial<View>} changes
   */
  step(changes) {
    this.address.push(Object.assign(this.view, changes));
    this.update();
  }

  /** A drag sends more events than there are frames to draw. */
  updateSoon() {
    if (!this.isUpdateDue) requestAnimationFrame(() => this.update());
    this.isUpdateDue = true;
  }

  /** The zoom that was made in the other direction limits the stacks. */
  treeSettings() {
    const { range, threads, hide, statement, wait, active, invert, outer, inner } = this.view;
    return { range, threads, hide, statement, wait, active, invert, limit: invert ? outer : inner };
  }

  buildTree() {
    const settings = this.treeSettings();
    this.treeKey = JSON.stringify(settings);
    this.matches = null;
    return new Tree(this.profile, choiceOf(this.profile, this.view), settings.invert,
      settings.limit);
  }

  update() {
    const { view, graph, profile } = this;
    const search = view.search.trim();
    const isSameTree = JSON.stringify(this.treeSettings()) === this.treeKey;
    this.isUpdateDue = false;
    this.clock.isUtc = view.utc;
    if (search !== graph.search) this.matches = null;
    graph.search = search;
    graph.marked = search ? marksOf(search, profile.functionNames) : null;
    graph.show(isSameTree ? graph.tree : this.buildTree(), view.invert ? view.inner : view.outer);
    this.showHeader();
    this.showControls();
    this.showMatched();
    this.showSelection();
    this.chart.show();
    this.strip.show();
    this.table.show();
  }

  showHeader() {
    const { data, totals, duration, isComparison } = this.profile;
    const input = data.input + (data.moreInputs ? ` and ${data.moreInputs} more` : '');
    const facts = [];
    let title = (data.command || input || 'Flame graph') + (data.host ? ` on ${data.host}` : '');
    if (isComparison) {
      title = `${data.before} → ${data.after}`;
      facts.push(totals.map(sum => this.profile.formatWeight(sum)).join(' → '));
    }
    if (data.command && input) facts.push(input);
    if (data.startMs) facts.push(this.clock.dateText());
    if (duration && data.periodNs) facts.push(`recorded for ${formatTime(duration)}`);
    if (data.snapshots > 1) facts.push(plural(data.snapshots, 'snapshot'));
    if (data.merged) facts.push(`merged into steps of ${formatTime(data.merged.step)}`);
    if (data.merged && data.merged.byName) facts.push('threads of one name are merged');
    if (data.lost) facts.push(`${data.lost.toLocaleString('en-US')} lost`);
    document.title = `${title} - stackpmp`;
    element('title', HTMLElement).textContent = title;
    element('subtitle', HTMLElement).textContent = facts.join(' · ');
  }

  showLegend() {
    const { isComparison, hasState, activities } = this.profile;
    /** @type {(tag: string, colour: string, text: string) => HTMLElement} */
    const addEntry = (tag, colour, text) => {
      const entry = create(tag, text);
      entry.style.setProperty('--swatch', `var(--${colour})`);
      return element('legend', HTMLElement).appendChild(entry);
    };
    const states = STACKING.filter(state => hasState[state]).map(state => STATES[state]);
    element('cpu', HTMLElement).hidden = !states.includes('running') || states.length < 2;
    element('active', HTMLElement).hidden = activities.every(({ isActive }) => isActive);
    if (isComparison) {
      for (const name of ['grew', 'shrank']) addEntry('span', name, name);
      return;
    }
    for (const state of states) {
      const entry = addEntry(states.length > 1 ? 'button' : 'span', state,
        this.profile.stateName(state));
      if (states.length === 1) return;
      entry.title = 'Show or hide the samples in this state';
      entry.dataset.state = state;
      entry.addEventListener('click', () => {
        const others = this.view.hide.filter(other => other !== state);
        this.change({ hide: this.view.hide.includes(state) ? others : [...others, state] });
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

  showsCpuOnly() {
    return STATES.every((state, i) => (
      !this.profile.hasState[i] || this.view.hide.includes(state) === (state !== 'running')));
  }

  toggleCpu() {
    if (element('cpu', HTMLElement).hidden) return;
    this.change({ hide: this.showsCpuOnly() ? [] : STATES.filter(state => state !== 'running') });
  }

  showControls() {
    const { view } = this;
    if (this.search.value !== view.search) this.search.value = view.search;
    if (this.threads.value !== view.threads) this.threads.value = view.threads;
    setPressed('invert', view.invert);
    setPressed('functions', view.table);
    setPressed('zone', view.utc);
    setPressed('active', view.active);
    setPressed('cpu', this.showsCpuOnly());
    for (const button of element('legend', HTMLElement).querySelectorAll('button')) {
      button.setAttribute('aria-pressed', String(!view.hide.includes(button.dataset.state || '')));
    }
  }

  showSelection() {
    const { profile, view, graph: { tree, zoomed } } = this;
    const facts = profile.isComparison ? [] : [profile.formatWeight(tree.total)];
    const all = profile.threads.reduce((sum, { count }) => sum + count, 0);
    const picked = profile.threads.reduce(
      (sum, { count }, i) => sum + (tree.choice.threads[i] ? count : 0), 0);
    if (picked < all) facts.push(`${picked} of ${plural(all, 'thread')}`);
    else if (all > 1 && !profile.isInstant) facts.push(plural(all, 'thread'));
    if (view.range) facts.push(this.clock.rangeText(view.range));
    if (view.hide.length && this.showsCpuOnly()) facts.push(`only ${profile.stateName('running')}`);
    if (view.active) facts.push('without idle threads');
    for (const pick of [view.statement, view.wait]) if (pick) facts.push(`only ${shorten(pick)}`);
    const zooms = [...tree.limit.slice(-1), ...tree.pathOf(zoomed).slice(-1)];
    if (zooms.length) facts.push(`zoomed to ${zooms.map(shorten).join(' and ')}`);
    if (view.invert) facts.push('innermost frames first');
    if (profile.isComparison) facts.push('width is the mean of both shares');
    if (!view.range && profile.duration) facts.push('drag above to select a time');
    element('selection', HTMLElement).textContent = facts.join(' · ');
  }

  showMatched() {
    const { marked, tree, zoomed } = this.graph;
    const sum = marked && tree.weighStacks(this.profile.stacksWith(name => marked[name]));
    let text = sum && (sum.whole ? `${tree.shareText(sum)} matched` : 'no match');
    if (this.matches && this.matches.includes(zoomed)) {
      text += ` · ${this.matches.indexOf(zoomed) + 1} of ${this.matches.length}`;
    }
    element('matched', HTMLElement).textContent = text;
  }

  /** @param {number} step */
  zoomToMatch(step) {
    const { marked, tree, zoomed } = this.graph;
    const found = this.matches = this.matches || (marked ? tree.findMarked(marked) : []);
    const index = found.indexOf(zoomed);
    const next = found[index < 0 ? 0 : (index + step + found.length) % found.length];
    if (next) this.graph.zoom(next);
  }

  /** @param {boolean} isDark */
  setTheme(isDark) {
    document.documentElement.dataset.theme = isDark ? 'dark' : 'light';
    this.strip.paint();
    this.update();
  }

  reset() {
    const { by, table, sort, utc } = this.view;
    this.step({ ...viewOf(this.profile, ''), by, table, sort, utc });
    this.graph.choose(null);
    this.graph.box.scrollTop = 0;
  }

  async copyStack() {
    const { tree, chosen, hovered } = this.graph;
    const frame = chosen || hovered;
    let message = 'Click a function first: there is no stack to copy.';
    if (frame && frame.parent) {
      message = await copyText(stackText(tree, frame)) ?
        `Copied the stack of ${tree.nameOf(frame)}.` : 'The browser does not let this page copy.';
    }
    element('detail', HTMLElement).textContent = message;
  }

  /**
   * Gives a key to whatever has the focus. Returns whether it was used.
   * @param {KeyboardEvent} event
   */
  route({ key, target }) {
    if (element('help', HTMLDialogElement).open) return false;
    if (target instanceof HTMLInputElement) {
      if (key !== 'Enter' && key !== 'Escape') return false;
      this.graph.canvas.focus();
      if (key === 'Escape') this.change({ [target.id]: '' });
      else if (target === this.search) this.zoomToMatch(1);
      return true;
    }
    if (target instanceof HTMLButtonElement && key === 'Enter') return false;
    const timeCanvas = [this.strip, this.chart].find(({ canvas }) => canvas === target);
    return (timeCanvas && timeCanvas.press(key)) || this.graph.press(key) || this.press(key);
  }

  /** @param {string} key */
  press(key) {
    const { view } = this;
    const isOnStrip = document.activeElement === this.strip.canvas;
    switch (key) {
      case '/': this.search.focus(); this.search.select(); break;
      case 't': this.threads.focus(); this.threads.select(); break;
      case 's': (isOnStrip ? this.graph : this.strip).canvas.focus(); break;
      case 'n': this.zoomToMatch(1); break;
      case 'N': this.zoomToMatch(-1); break;
      case 'Escape': this.step({ outer: [], inner: [] }); this.graph.choose(null); break;
      case 'i': this.change({ invert: !view.invert }); break;
      case 'f': this.change({ table: !view.table }); break;
      case 'a': this.change({ active: !view.active }); break;
      case 'u': this.toggleCpu(); break;
      case 'w': this.change({ by: this.chart.by === 'wait' ? 'statement' : 'wait' }); break;
      case 'z': this.change({ utc: !view.utc }); break;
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
