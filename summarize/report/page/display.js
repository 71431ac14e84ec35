'use strict';
/* exported element, create, replaceRows, setPressed, themeValue, prepareCanvas, fitText, showTip,
   hideTip, copyText, percent, formatPoints, formatThreads, formatTime, plural, clamp, shorten,
   escapeRegex */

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

/**
 * @param {string} tag
 * @param {string} text
 * @param {HTMLElement[]} children
 */
function create(tag, text, ...children) {
  const created = Object.assign(document.createElement(tag), { textContent: text });
  created.append(...children);
  return created;
}

/**
 * The focus stays on the button with the same title, so that a list can be used by keys.
 * @param {HTMLElement} list
 * @param {HTMLElement[]} rows
 */
function replaceRows(list, rows) {
  const focused = list.querySelector('button:focus');
  list.replaceChildren(...rows);
  for (const button of focused ? list.querySelectorAll('button') : []) {
    if (focused && button.title === focused.getAttribute('title')) button.focus();
  }
}

/**
 * @param {string} id
 * @param {boolean} isPressed
 */
function setPressed(id, isPressed) {
  element(id, HTMLElement).setAttribute('aria-pressed', String(isPressed));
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
  tip.replaceChildren(...lines.map(line => create('div', line)));
  tip.hidden = !lines.length;
  const fitsBelow = clientY + 20 + tip.offsetHeight < innerHeight;
  tip.style.left = `${clamp(clientX + 12, 0, innerWidth - tip.offsetWidth - 8)}px`;
  tip.style.top = `${fitsBelow ? clientY + 20 : Math.max(0, clientY - tip.offsetHeight - 12)}px`;
}

function hideTip() {
  element('tip', HTMLElement).hidden = true;
}

/**
 * Returns whether the browser allowed it.
 * @param {string} text
 */
async function copyText(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch (error) {
    // A page that came by plain HTTP, as from `serve`, has only the older way.
    document.addEventListener('copy', event => {
      if (event.clipboardData) event.clipboardData.setData('text/plain', text);
      event.preventDefault();
    }, { once: true });
    return document.execCommand('copy');
  }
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
  if (microseconds >= 7200e6) return `${Number((microseconds / 3600e6).toFixed(1))} h`;
  if (microseconds >= 600e6) return `${Number((microseconds / 60e6).toFixed(1))} min`;
  return `${Number((microseconds / 1e6).toFixed(2)).toLocaleString('en-US')} s`;
}

/** @param {number} change Of a share, from -1 to 1. */
function formatPoints(change) {
  return (100 * change).toFixed(1).replace('-0.0', '0.0').replace(/^\d/, '+$&');
}

/** @param {number} threads A mean. */
function formatThreads(threads) {
  if (threads > 1e-6 && threads < 0.005) return '<0.01';
  return String(Number(threads.toFixed(threads < 10 ? 2 : 1)));
}

/** @param {string} text */
function shorten(text) {
  return text.length > 90 ? `${text.slice(0, 89)}…` : text;
}

/** @param {string} text */
function escapeRegex(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}
