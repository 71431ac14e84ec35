// What a person does with the flame graph's page, and sees there.
'use strict';

const assert = require('assert').strict;

const FRAME_HEIGHT = 18;
const STRIP_NAME_WIDTH = 150;

/** Waits, because the page follows a drag at its next frame. */
async function expectText(page, selector, expected) {
  const deadline = Date.now() + 20000;
  const matches = text => (expected.test ? expected.test(text) : text.includes(expected));
  for (let text; !matches(text = await page.textContent(selector));) {
    assert(Date.now() < deadline, `${selector} says "${text}", not "${expected}"`);
    await page.waitForTimeout(20);
  }
}

/** The place of the frame at that depth and share of the width. */
async function frameAt(page, depth, share) {
  const { x, y, width } = await page.locator('#graph').boundingBox();
  const scrolled = await page.$eval('#graph-box', box => box.scrollTop);
  return [x + width * share, y + (depth + 0.5) * FRAME_HEIGHT - scrolled];
}

function colourAt(page, depth, share) {
  return page.$eval('#graph', (canvas, [x, y]) => {
    // Chromium logs a warning if one canvas is read twice.
    const copy = canvas.cloneNode().getContext('2d');
    copy.drawImage(canvas, 0, 0);
    const [red, green, blue] = copy.getImageData(canvas.width * x, y, 1, 1).data;
    return { red, green, blue };
  }, [share, depth * FRAME_HEIGHT + 3]);
}

async function dragOverStrip(page, from, to) {
  const { x, y, width } = await page.locator('#strip').boundingBox();
  const at = share => x + STRIP_NAME_WIDTH + (Math.round(width) - STRIP_NAME_WIDTH) * share;
  await page.mouse.move(at(from), y + 25);
  await page.mouse.down();
  await page.mouse.move(at(to), y + 25, { steps: 3 });
  await page.mouse.up();
}

async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** The rows of the table or of the chart's list, with their cells between bars. */
function rowsOf(page, selector) {
  return page.$$eval(`${selector} > *`,
    rows => rows.map(row => [...row.children].map(cell => cell.textContent).join('|')));
}

module.exports = { expectText, frameAt, colourAt, dragOverStrip, press, rowsOf };
