'use strict';
/* exported Graph */

const FRAME_HEIGHT = 18;
const MIN_FRAME_WIDTH = 0.5;
/** Browsers limit the height of an element. Zooming in shows what lies deeper. */
const MAX_ROWS_BELOW_ZOOM = 5000;

/** The flame graph. Its canvas is as high as the window, and draws the rows scrolled into it. */
class Graph {
  /** @param {Tree} tree */
  constructor(tree) {
    this.tree = tree;
    this.zoomed = tree.root;
    /** @type {Frame | null} Under the mouse, or where the keys have led. */
    this.current = null;
    /** @type {boolean[] | null} By name, while searching. */
    this.marked = null;
    /** @type {Frame[][]} What is wide enough to see, by depth and from the left. */
    this.rows = [];
    this.scale = 0;
    this.onZoom = () => {};
    this.box = element('graph-box', HTMLElement);
    this.canvas = element('graph', HTMLCanvasElement);
    this.canvas.addEventListener('mousemove', event => this.hover(event));
    this.canvas.addEventListener('mouseleave', hideTip);
    this.canvas.addEventListener('click', event => this.zoom(this.frameAt(event) || this.zoomed));
    this.box.addEventListener('scroll', () => this.draw());
    new ResizeObserver(() => this.layOut()).observe(this.box);
  }

  /**
   * Stays zoomed as far as the new tree allows.
   * @param {Tree} tree
   */
  show(tree) {
    const path = tree.isInverted === this.tree.isInverted ? Tree.pathOf(this.zoomed) : [];
    this.tree = tree;
    this.zoomed = tree.follow(path);
    this.current = null;
    element('detail', HTMLElement).textContent = 'Click a function to zoom. Press ? for the keys.';
    this.layOut();
  }

  /** @param {Frame} frame */
  zoom(frame) {
    this.zoomed = frame;
    hideTip();
    this.layOut();
    this.goTo(frame);
    this.onZoom();
  }

  layOut() {
    this.scale = this.canvas.clientWidth / (this.zoomed.whole || 1);
    this.rows = [];
    for (let at = this.zoomed.parent; at; at = at.parent) this.rows.push([at]);
    this.rows.reverse();
    let row = this.zoomed.whole ? [this.zoomed] : [];
    while (row.length && this.rows.length < this.zoomed.depth + MAX_ROWS_BELOW_ZOOM) {
      this.rows.push(row);
      row = row.flatMap(frame => this.tree.childrenOf(frame))
        .filter(frame => frame.whole * this.scale >= MIN_FRAME_WIDTH);
    }
    element('graph-extent', HTMLElement).style.height = `${this.rows.length * FRAME_HEIGHT}px`;
    this.draw();
  }

  /** @param {Frame} frame */
  rectOf(frame) {
    const isAbove = frame.depth < this.zoomed.depth;
    return {
      x: isAbove ? 0 : (frame.left - this.zoomed.left) * this.scale,
      y: frame.depth * FRAME_HEIGHT - this.box.scrollTop,
      width: (isAbove ? this.zoomed : frame).whole * this.scale,
    };
  }

  draw() {
    const height = Math.min(this.box.clientHeight, (this.rows.length || 3) * FRAME_HEIGHT);
    const context = prepareCanvas(this.canvas, height);
    const theme = {
      text: themeValue('text'),
      lightness: Number(themeValue('frame-lightness')),
      neutral: Number(themeValue('neutral-lightness')),
    };
    const first = Math.floor(this.box.scrollTop / FRAME_HEIGHT);
    for (const row of this.rows.slice(first, first + Math.ceil(height / FRAME_HEIGHT) + 1)) {
      for (const frame of row) this.drawFrame(context, frame, theme);
    }
    context.globalAlpha = 1;
    context.fillStyle = context.strokeStyle = theme.text;
    if (!this.rows.length) context.fillText('No sample is selected. Press 0 to see all.', 0, 24);
    if (this.current) {
      const { x, y, width } = this.rectOf(this.current);
      context.strokeRect(x + 0.5, y + 0.5, Math.max(width - 2, 1), FRAME_HEIGHT - 2);
    }
  }

  /** @typedef {{text: string, lightness: number, neutral: number}} Theme */

  /**
   * One colour for all of a frame, or those of its running, runnable and blocked parts.
   * @param {Frame} frame
   * @param {Theme} theme
   */
  coloursOf(frame, { lightness, neutral }) {
    if (this.marked && this.marked[frame.name]) return [`hsl(275 85% ${lightness + 4}%)`];
    if (this.tree.profile.isComparison) {
      const before = frame.whole - frame.part;
      const change = (frame.part - before) / Math.max(before, frame.part);
      const strength = Math.abs(change);
      const shade = neutral + (lightness - neutral) * strength;
      return [`hsl(${change > 0 ? 5 : 213} ${Math.sqrt(strength) * 85}% ${shade}%)`];
    }
    const variation = (Math.imul(frame.name, 0x9e3779b1) >>> 28) / 16;
    const shade = lightness + variation * 6 - 2;
    const saturation = this.marked ? 25 : 55 + lightness / 2;
    return [`hsl(${14 + variation * 14} ${saturation}% ${shade}%)`,
      `hsl(${48 + variation * 4} ${saturation * 0.8}% ${shade - 3}%)`,
      `hsl(${204 + variation * 14} ${saturation * 0.72}% ${shade + 2}%)`];
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Frame} frame
   * @param {Theme} theme
   */
  drawFrame(context, frame, theme) {
    const { x, y, width } = this.rectOf(frame);
    const inner = width > 3 ? width - 1 : width;
    const starts = [0, frame.whole - frame.part - frame.runnable, frame.whole - frame.part];
    context.globalAlpha = frame.depth < this.zoomed.depth ? 0.55 : 1;
    this.coloursOf(frame, theme).forEach((colour, i, colours) => {
      const end = i + 1 < colours.length ? starts[i + 1] : frame.whole;
      if (end <= starts[i]) return;
      context.fillStyle = colour;
      context.fillRect(x + inner * starts[i] / frame.whole, y,
        inner * (end - starts[i]) / frame.whole, FRAME_HEIGHT - 1);
    });
    if (width < 28) return;
    context.fillStyle = theme.text;
    context.fillText(fitText(context, this.tree.nameOf(frame), width - 8), x + 4,
      y + FRAME_HEIGHT / 2);
  }

  /** @param {MouseEvent} event */
  frameAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.box.scrollTop) / FRAME_HEIGHT)] || [];
    return row.find(frame => {
      const { x, width } = this.rectOf(frame);
      return offsetX >= x && offsetX < x + width;
    });
  }

  /**
   * A share of everything that is selected.
   * @param {{whole: number, part: number}} sum
   */
  shareText({ whole, part }) {
    if (!this.tree.profile.isComparison) return percent(whole / this.tree.root.whole);
    const points = (100 * (2 * part - whole)).toFixed(1).replace('-0.0', '0.0');
    return `${percent(whole - part)} → ${percent(part)} (${points.replace(/^\d/, '+$&')} points)`;
  }

  /** @param {Frame} frame */
  static statesText({ whole, part, runnable }) {
    const parts = {
      'running': whole - part - runnable, 'waiting for a CPU': runnable, 'blocked': part,
    };
    return Object.entries(parts).filter(([, weight]) => weight > whole * 1e-9)
      .map(([name, weight]) => `${percent(weight / whole)} ${name}`).join(', ');
  }

  /** @param {Frame} frame */
  describe(frame) {
    const { tree } = this;
    const lines = [tree.nameOf(frame)];
    if (tree.profile.isComparison) {
      lines.push(this.shareText(frame));
    } else {
      const self = tree.childrenOf(frame).reduce((rest, child) => rest - child.whole, frame.whole);
      const hasSelf = frame.parent && !tree.isInverted;
      const amount = formatWeight(tree.profile.data, frame.whole);
      lines.push(`${amount}, ${this.shareText(frame)} of all` +
        (hasSelf ? `, ${percent(self / tree.root.whole)} in itself` : ''));
      if (frame.part || frame.runnable) lines.push(Graph.statesText(frame));
    }
    const places = tree.placesOf(frame);
    for (const { place, weight } of places.slice(0, 4)) {
      lines.push(places.length > 1 ? `${place} (${percent(weight / frame.whole)})` : place);
    }
    if (places.length > 4) lines.push(`and ${plural(places.length - 4, 'more line')}`);
    return lines;
  }

  /** @param {Frame} frame */
  setCurrent(frame) {
    this.current = frame;
    element('detail', HTMLElement).textContent = this.describe(frame).join(' · ');
    this.draw();
  }

  /** @param {MouseEvent} event */
  hover(event) {
    const frame = this.frameAt(event);
    this.canvas.style.cursor = frame ? 'pointer' : '';
    if (!frame) {
      hideTip();
      return;
    }
    if (frame !== this.current) this.setCurrent(frame);
    showTip(this.describe(frame), event);
  }

  /** @param {Frame} frame */
  goTo(frame) {
    const top = frame.depth * FRAME_HEIGHT;
    const lowest = Math.min(top, top + 6 * FRAME_HEIGHT - this.box.clientHeight);
    this.box.scrollTop = clamp(this.box.scrollTop, lowest, top);
    hideTip();
    if (frame.whole) this.setCurrent(frame);
  }

  /**
   * Returns whether the key means something here.
   * @param {string} key
   */
  press(key) {
    const frame = this.current || this.zoomed;
    const row = this.rows[frame.depth] || [];
    const below = this.rows[frame.depth + 1] || [];
    switch (key) {
      case 'ArrowUp': this.goTo(frame.parent || frame); break;
      case 'ArrowDown': this.goTo(below.find(one => one.parent === frame) || frame); break;
      case 'ArrowLeft': this.goTo(row[row.indexOf(frame) - 1] || frame); break;
      case 'ArrowRight': this.goTo(row[row.indexOf(frame) + 1] || frame); break;
      case 'Enter': this.zoom(frame); break;
      case 'Escape': this.zoom(this.tree.root); break;
      default: return false;
    }
    this.canvas.focus({ preventScroll: true });
    return true;
  }

  /** The stack that leads to the current frame, innermost first. */
  stackText() {
    const names = Tree.pathOf(this.current || this.zoomed)
      .map(name => this.tree.profile.data.strings[name]);
    return (this.tree.isInverted ? names : names.reverse()).join('\n');
  }
}
