'use strict';
/* exported element, themeValue, prepareCanvas, fitText, showTip, hideTip, percent, formatTime,
   formatWeight, plural, clamp */

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
function element(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no #${id}`);
  return found;
}

/** @param {string} name A property of page.css, without its dashes. */
function themeValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * Clears a canvas, and gives it as many pixels as the screen has there.
 * @param {HTMLCanvasElement} canvas
 * @param {number} height
 */
function prepareCanvas(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = '12px system-ui, sans-serif';
  context.textBaseline = 'middle';
  return context;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} width
 */
function fitText(context, text, width) {
  let shown = text;
  for (let length = text.length, needed; (needed = context.measureText(shown).width) > width;) {
    length = Math.min(length - 1, Math.floor(length * width / needed));
    if (length < 2) return '';
    shown = `${text.slice(0, length)}…`;
  }
  return shown;
}

/**
 * @param {string[]} lines
 * @param {MouseEvent} event
 */
function showTip(lines, { clientX, clientY }) {
  const tip = element('tip', HTMLElement);
  tip.replaceChildren(...lines.map(
    textContent => Object.assign(document.createElement('div'), { textContent })));
  tip.hidden = false;
  const fitsBelow = clientY + 20 + tip.offsetHeight < innerHeight;
  tip.style.left = `${clamp(clientX + 12, 0, innerWidth - tip.offsetWidth - 8)}px`;
  tip.style.top = `${fitsBelow ? clientY + 20 : Math.max(0, clientY - tip.offsetHeight - 12)}px`;
}

function hideTip() {
  element('tip', HTMLElement).hidden = true;
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}

/** @param {number} share From 0 to 1. */
function percent(share) {
  if (share > 1e-12 && share < 0.0001) return '<0.01%';
  return `${(100 * Math.max(share || 0, 0)).toFixed(share > 1e-12 && share < 0.01 ? 2 : 1)}%`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
function plural(count, noun) {
  const number = count.toLocaleString('en-US', { maximumFractionDigits: count < 10 ? 1 : 0 });
  return `${number} ${noun}${number === '1' ? '' : 's'}`;
}

/** @param {number} microseconds */
function formatTime(microseconds) {
  if (microseconds && microseconds < 1e3) return `${Number(microseconds.toFixed(1))} µs`;
  if (microseconds && microseconds < 1e6) return `${Number((microseconds / 1e3).toFixed(1))} ms`;
  return `${Number((microseconds / 1e6).toFixed(2)).toLocaleString('en-US')} s`;
}

/**
 * @param {Data} data
 * @param {number} weight
 */
function formatWeight({ microseconds, periodNs }, weight) {
  if (microseconds) return formatTime(weight);
  return plural(weight, 'sample') + (periodNs ? ` (${formatTime(weight * periodNs / 1e3)})` : '');
}
