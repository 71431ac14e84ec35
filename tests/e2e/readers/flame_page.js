// usage: node flame_page.js CHECK FILE   Uses the page with mouse and keys, as a person would.
'use strict';

const assert = require('assert').strict;
const { withPage } = require('./browser');

const FRAME_HEIGHT = 18;
const STRIP_NAME_WIDTH = 170;

/** Waits, because the page follows a drag at its next frame. */
async function expectText(page, selector, expected) {
  const deadline = Date.now() + 20000;
  const matches = text => (expected.test ? expected.test(text) : text.includes(expected));
  for (let text; !matches(text = await page.textContent(selector));) {
    assert(Date.now() < deadline, `${selector} says "${text}", not "${expected}"`);
  }
}

/** The place of the frame at that depth and share of the width. */
async function frameAt(page, depth, share) {
  const { x, y, width } = await page.locator('#graph').boundingBox();
  return [x + width * share, y + (depth + 0.5) * FRAME_HEIGHT];
}

function colourAt(page, depth, share) {
  return page.$eval('#graph', (canvas, [x, y]) => {
    // Chromium logs a warning if one canvas is read twice.
    const copy = canvas.cloneNode().getContext('2d');
    copy.drawImage(canvas, 0, 0);
    const [red, green, blue] = copy.getImageData(canvas.width * x, y, 1, 1).data;
    return { red, green, blue };
  }, [share, depth * FRAME_HEIGHT + 2]);
}

async function dragOverStrip(page, from, to) {
  const { x, y, width } = await page.locator('#strip').boundingBox();
  const at = share => x + STRIP_NAME_WIDTH + (width - STRIP_NAME_WIDTH) * share;
  await page.mouse.move(at(from), y + 25);
  await page.mouse.down();
  await page.mouse.move(at(to), y + 25, { steps: 3 });
  await page.mouse.up();
}

async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

async function useMouse(page) {
  await expectText(page, '#selection', '300 samples (3 s) · 3 threads');
  const running = await colourAt(page, 0, 0.32);
  const runnable = await colourAt(page, 0, 0.35);
  const blocked = await colourAt(page, 0, 0.52);
  assert(running.red > running.blue && runnable.green > running.green + 20);
  assert(runnable.red > runnable.blue && blocked.blue > blocked.red);
  await page.mouse.move(...await frameAt(page, 0, 0.5));
  await expectText(page, '#tip', '33.3% running, 16.7% waiting for a CPU, 50.0% blocked');

  await page.mouse.move(...await frameAt(page, 2, 0.25));
  await expectText(page, '#tip', /^serve150 samples \(1.5 s\), 50.0% of all.*33.3%.*shop.c:20$/);
  await page.mouse.click(...await frameAt(page, 2, 0.25));
  await expectText(page, '#selection', 'zoomed to serve');
  await page.mouse.move(...await frameAt(page, 4, 0.9));
  await expectText(page, '#tip', /^next_token40 samples/);

  await page.fill('#search', 'serve|parse');
  await expectText(page, '#matched', '50.0% matched');
  const match = await colourAt(page, 2, 0.5);
  assert(match.blue > match.green && match.red > match.green);

  // Half of each long sleep lies in the range.
  await page.fill('#search', 'parse');
  await dragOverStrip(page, 0, 0.5);
  await expectText(page, '#selection', /^150 samples.*from 0 s to 500 ms · zoomed to serve/);
  await expectText(page, '#matched', '26.7% matched');
  await page.fill('#threads', 'work');
  await expectText(page, '#selection', /^50 samples .*1 of 3 threads/);
  await expectText(page, '#matched', '80.0% matched');

  await page.click('#reset');
  await page.click('#legend >> text=sleeping');
  await expectText(page, '#selection', /^200 samples/);
  await page.click('#strip', { position: { x: 20, y: 25 } });
  await expectText(page, '#selection', /^100 samples .*1 of 3 threads/);
  await page.fill('#threads', 'nobody(');
  await expectText(page, '#selection', /^0 samples/);
  await page.click('#reset');
}

async function useKeys(page) {
  await press(page, 'Escape', 'ArrowDown', 'ArrowDown', 'ArrowRight', 'Enter');
  await expectText(page, '#selection', 'zoomed to flush');
  await press(page, '/', 's', 'o', 'r', 't', 'Enter', 'n');
  await expectText(page, '#selection', 'zoomed to sort');
  await press(page, '0', 'i', 'ArrowDown', 'ArrowRight', 'ArrowRight');
  await expectText(page, '#detail', /^sort · 60 samples/);
  await press(page, 'ArrowDown');
  await expectText(page, '#detail', /^serve · 60 samples/);
  await press(page, '0', 's', 'ArrowRight', 'ArrowRight');
  await expectText(page, '#selection', /^30 samples.*from 50 ms to 150 ms/);

  const light = await colourAt(page, 0, 0.2);
  await press(page, 'd', '?');
  assert((await colourAt(page, 0, 0.2)).green < light.green - 50);
  assert(await page.isVisible('#help'));
}

const checks = {
  async recording(page) {
    await useMouse(page);
    await useKeys(page);
  },

  async names(page) {
    const names = ['</script><script>throw 1</script>', '<!--<script>', 'a"b\'c\\d', 'semi;colon',
      'new\nline', 'bad\\xff\\xc3', '&amp;]]>', '\x1b[2J\uffff', 'größe<int>::operator()'];
    assert.equal(await page.textContent('#title'), `${names[0]} on ${names[0]}`);
    for (const [index, name] of names.entries()) {
      await page.mouse.move(...await frameAt(page, 1, (index + 0.5) / names.length));
      assert.equal(await page.textContent('#tip > :first-child'), name);
    }
    await page.fill('#search', 'operator()');
    await expectText(page, '#matched', '11.1% matched');
    await page.fill('#threads', names[0]);
    await expectText(page, '#selection', '1 of 9 threads');
  },

  async many_stacks(page) {
    await page.fill('#search', 'f4_7');
    await expectText(page, '#matched', '10.0% matched');
    await page.click('#invert');
    await dragOverStrip(page, 0.5, 1);
    await expectText(page, '#selection', /^50,000 samples/);
    await expectText(page, '#matched', '20.0% matched');
  },

  async comparison(page) {
    assert(!await page.isVisible('#strip'));
    await page.mouse.move(...await frameAt(page, 2, 0.1));
    await expectText(page, '#tip', 'lock25.0% → 75.0% (+50.0 points)');
    await page.mouse.move(...await frameAt(page, 2, 0.95));
    await expectText(page, '#tip', 'gone25.0% → 0.0% (-25.0 points)');
    const [grew, shrank] = [await colourAt(page, 2, 0.3), await colourAt(page, 2, 0.98)];
    assert(grew.red > grew.blue && shrank.blue > shrank.red);
  },
};

withPage(process.argv[3], checks[process.argv[2]]).catch(error => {
  console.error(error);
  process.exitCode = 1;
});
