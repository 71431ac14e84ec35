'use strict';
/* exported Graph */

const FRAME_HEIGHT = 18;
const MIN_FRAME_WIDTH = 0.5;
/** Browsers limit the height of an element. Zooming in shows what lies deeper. */
const MAX_ROWS_BELOW_ZOOM = 5000;

/** The flame graph. Its canvas is as high as the window, and draws the rows scrolled into it. */
class Graph {
  /**
   * @param {Tree} tree
   * @param {(path: string[]) => void} onZoom It is to call show().
   */
  constructor(tree, onZoom) {
    this.tree = tree;
    this.zoomed = tree.root;
    /** @type {Frame | null} By a click or by the keys. */
    this.chosen = null;
    /** @type {Frame | null} Under the mouse. */
    this.hovered = null;
    /** @type {string[]} */
    this.tipLines = [];
    this.search = '';
    /** @type {boolean[] | null} By name, while searching. */
    this.marked = null;
    /** @type {Frame[][]} What is wide enough to see, by depth and from the left. */
    this.rows = [];
    this.scale = 0;
    this.onZoom = onZoom;
    this.box = element('graph-box', HTMLElement);
    this.canvas = element('graph', HTMLCanvasElement);
    this.canvas.addEventListener('pointermove', event => this.hover(event));
    this.canvas.addEventListener('pointerleave', () => this.endHover());
    this.canvas.addEventListener('click', event => {
      const frame = this.frameAt(event);
      if (frame) this.zoom(frame);
    });
    this.box.addEventListener('scroll', () => this.endHover());
    new ResizeObserver(() => this.layOut()).observe(this.box);
  }

  /**
   * Zooms as far along the path as the tree allows. A box stays chosen while the zoom stays.
   * @param {Tree} tree
   * @param {string[]} path
   */
  show(tree, path) {
    const zoomed = tree.follow(path);
    const isTurned = tree.isInverted !== this.tree.isInverted;
    const isSameZoom = !isTurned &&
      this.tree.pathOf(this.zoomed).join('\n') === tree.pathOf(zoomed).join('\n');
    const chosen = isSameZoom && this.chosen && tree.follow(this.tree.pathOf(this.chosen));
    this.tree = tree;
    this.zoomed = zoomed;
    this.chosen = this.hovered = null;
    hideTip();
    this.layOut();
    if (!isSameZoom) this.scrollTo(zoomed);
    this.choose(chosen || (zoomed.parent && zoomed));
  }

  /** @param {Frame} frame */
  zoom(frame) {
    this.onZoom(this.tree.pathOf(frame));
    if (frame !== this.chosen) this.choose(frame);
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
    for (const frame of [this.hovered, this.chosen]) {
      if (!frame) continue;
      const { x, y, width } = this.rectOf(frame);
      context.lineWidth = frame === this.chosen ? 2 : 1;
      context.strokeRect(x + 0.5, y + 0.5, Math.max(width - 2, 1), FRAME_HEIGHT - 2);
    }
  }

  /** @typedef {{text: string, lightness: number, neutral: number}} Theme */

  /**
   * One colour for all of a frame, or one for each of Tree.partsOf().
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
      `hsl(${204 + variation * 14} ${saturation * 0.72}% ${shade + 2}%)`,
      `hsl(${26 + variation * 12} ${saturation * 0.3}% ${shade + 2}%)`];
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Frame} frame
   * @param {Theme} theme
   */
  drawFrame(context, frame, theme) {
    const { x, y, width } = this.rectOf(frame);
    const inner = width > 3 ? width - 1 : width;
    const colours = this.coloursOf(frame, theme);
    const parts = colours.length > 1 ? Tree.partsOf(frame) : [frame.whole];
    let left = x;
    context.globalAlpha = frame.depth < this.zoomed.depth ? 0.55 : 1;
    parts.forEach((weight, i) => {
      if (weight <= 0) return;
      context.fillStyle = colours[i];
      context.fillRect(left, y, inner * weight / frame.whole, FRAME_HEIGHT - 1);
      left += inner * weight / frame.whole;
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

  /** @param {Frame | null} frame */
  choose(frame) {
    this.chosen = frame && frame.whole ? frame : null;
    const [name, ...facts] = this.chosen ? describe(this.tree, this.chosen) : [];
    element('detail', HTMLElement).replaceChildren(...this.chosen ?
      [create('b', name), ` · ${facts.join(' · ')}`] :
      ['Click a function to zoom. Press ? for the keys.']);
    element('copy', HTMLButtonElement).disabled = !this.chosen || !this.chosen.parent;
    this.draw();
  }

  /** @param {PointerEvent} event */
  hover(event) {
    const frame = (event.pointerType !== 'touch' && this.frameAt(event)) || null;
    this.canvas.style.cursor = frame ? 'pointer' : '';
    if (frame !== this.hovered) {
      this.hovered = frame;
      this.tipLines = frame ? describe(this.tree, frame) : [];
      this.draw();
    }
    showTip(frame ? this.tipLines : [], event);
  }

  endHover() {
    this.hovered = null;
    hideTip();
    this.draw();
  }

  /** @param {Frame} frame */
  scrollTo(frame) {
    const top = frame.depth * FRAME_HEIGHT;
    const mostAbove = this.box.clientHeight * (frame === this.zoomed ? 0.25 : 0.7);
    this.box.scrollTop = clamp(this.box.scrollTop, top - mostAbove, top);
  }

  /** @param {Frame} frame */
  goTo(frame) {
    this.scrollTo(frame);
    hideTip();
    this.choose(frame);
  }

  /**
   * Returns whether the key means something here.
   * @param {string} key
   */
  press(key) {
    const frame = this.chosen || this.zoomed;
    const row = this.rows[frame.depth] || [];
    const below = this.rows[frame.depth + 1] || [];
    switch (key) {
      case 'ArrowUp': this.goTo(frame.parent || frame); break;
      case 'ArrowDown': this.goTo(below.find(one => one.parent === frame) || frame); break;
      case 'ArrowLeft': this.goTo(row[row.indexOf(frame) - 1] || frame); break;
      case 'ArrowRight': this.goTo(row[row.indexOf(frame) + 1] || frame); break;
      case 'Enter': this.zoom(frame); break;
      default: return false;
    }
    this.canvas.focus({ preventScroll: true });
    return true;
  }
}
