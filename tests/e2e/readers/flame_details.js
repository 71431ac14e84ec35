// Checks for flame_page.js, each of one habit of users. They take the scene `statements`, unless
// they say otherwise.
'use strict';

const assert = require('assert').strict;
const { expectText, frameAt, colourAt, dragOverStrip, press } = require('./flame_actions');

const tabOptions = {
  copy: { permissions: ['clipboard-read', 'clipboard-write'] },
  clock: { timezoneId: 'Asia/Kolkata' },
  phone: { viewport: { width: 390, height: 740 }, hasTouch: true },
  tip: { viewport: { width: 1200, height: 420 } },
};

async function expectNoZoom(page) {
  await expectText(page, '#selection', /^(?!.*zoomed)/);
}

/** All of the footer's text lies within the footer and the window. */
async function expectWholeDetail(page) {
  assert(await page.$eval('#detail', detail => {
    const { right, bottom } = detail.getBoundingClientRect();
    const { innerWidth, innerHeight } = detail.ownerDocument.defaultView;
    return detail.scrollWidth <= detail.clientWidth && detail.scrollHeight <= detail.clientHeight &&
      right <= innerWidth && bottom <= innerHeight;
  }), 'the share is cut off');
}

const checks = {
  async address(page) {
    const shown = () => Promise.all([page.textContent('#selection'), page.textContent('#matched'),
      page.inputValue('#search'), page.inputValue('#threads')]);
    await dragOverStrip(page, 0.5, 1);
    await page.fill('#search', 'copy');
    await page.fill('#threads', 'mariadbd');
    await expectText(page, '#selection', /^250 samples/);
    const before = await shown();
    await page.mouse.click(...await frameAt(page, 2, 0.1));
    await expectText(page, '#selection', 'zoomed to select');
    const [after, address] = [await shown(), page.url()];
    await page.reload();
    assert.deepEqual(await shown(), after);
    await page.goBack();
    await expectNoZoom(page);
    assert.deepEqual(await shown(), before);
    await page.goForward();
    await expectText(page, '#selection', after[0]);
    await page.goto('about:blank');
    await page.goto(address);
    assert.deepEqual(await shown(), after);
    await page.goto(`${address.split('#')[0]}#from=x&to=1&outer=gone&hide=%zz&sort=no&table`);
    await expectText(page, '#selection', /^400 samples \(4 s\) · 6 threads · drag/);
  },

  async copy(page) {
    const copied = () => page.evaluate('navigator.clipboard.readText()');
    await press(page, 'c');
    await expectText(page, '#detail', 'no stack to copy');
    await page.mouse.click(...await frameAt(page, 2, 0.6));
    await page.mouse.move(...await frameAt(page, 3, 0.2));
    await page.mouse.move(0, 0, { steps: 20 });
    await press(page, 'c');
    await expectText(page, '#detail', 'Copied the stack of update');
    assert.equal(await copied(), 'update at /src/shop.c:20\nmain at /src/shop.c:10');
    await press(page, 'ArrowUp');
    await page.click('#copy');
    await expectText(page, '#detail', 'Copied the stack of main');
    assert.equal(await copied(), 'main at /src/shop.c:10');

    // As over plain HTTP.
    await page.evaluate('navigator.clipboard.writeText = undefined');
    await press(page, 'ArrowDown', 'c');
    await expectText(page, '#detail', 'Copied the stack of update');
    assert.match(await copied(), /^update at/);
  },

  async brackets(page) {
    await page.fill('#search', '[liburing.so.2.3]');
    await expectText(page, '#matched', '6.3% matched');
    await page.fill('#search', '[libaio.so.1]');
    await expectText(page, '#matched', 'no match');
    await page.fill('#search', '^[u]pdate');
    await expectText(page, '#matched', '25.0% matched');
  },

  /** One dump by gdb, of two threads. */
  async dump(page) {
    await expectText(page, '#title', 'gdb-full.txt');
    await expectText(page, '#selection', /^2 threads$/);
    assert(!await page.isVisible('#strip') && !await page.isVisible('#chart'));
    assert.equal(await page.textContent('#legend'), 'state unknown');
    await page.mouse.move(...await frameAt(page, 0, 0.5));
    assert.equal(await page.textContent('#tip'), 'all2 threads, 100.0% of all');
    const { red, blue } = await colourAt(page, 0, 0.5);
    assert(red - blue < 50, 'it has the colour of running');
  },

  async tip(page) {
    for (const act of [() => press(page, 'i'), () => press(page, '0'),
      () => page.$eval('#graph-box', box => box.scrollBy(0, 36))]) {
      await page.mouse.move(...await frameAt(page, 1, 0.2));
      await page.mouse.move(...await frameAt(page, 1, 0.1));
      const old = await page.innerText('#tip');
      assert(await page.isVisible('#tip'));
      await act();
      await page.waitForFunction(([tip, text]) => tip.hidden || tip.innerText !== text,
        [await page.$('#tip'), old]);
    }
  },

  async total(page) {
    await page.mouse.move(...await frameAt(page, 5, 0.1));
    await expectText(page, '#tip',
      /^copy100 samples.*25.0% of all.*in 1 thread.*In all its boxes: 37.5%, in 2 threads/);
    await page.mouse.move(...await frameAt(page, 2, 0.1));
    await expectText(page, '#tip', /^select(?!.*boxes).*in 2 threads/);
  },

  async cpu(page) {
    assert.equal(await page.textContent('#legend'), 'on a CPUwaiting for a CPUon a disksleeping');
    await page.click('#cpu');
    await expectText(page, '#selection', /^150 samples.*only on a CPU/);
    await page.click('#cpu');
    await expectText(page, '#selection', /^400 samples/);
  },

  async threads(page) {
    const samplesByText = {
      'mariadbd 24793': 100, '24793,25073': 150, '24793 25073': 150, ' io, 25073, ': 75,
      '2507': 200, 'mariadbd 1': 0, '^2507[3-4]{1,2}$': 100,
    };
    for (const [text, samples] of Object.entries(samplesByText)) {
      await page.fill('#threads', text);
      await expectText(page, '#selection', new RegExp(`^${samples} samples`));
    }
  },

  async clock(page) {
    await expectText(page, '#subtitle', '2023-11-15 03:43:20 UTC+05:30');
    await dragOverStrip(page, 0.5, 1);
    await expectText(page, '#selection', 'from 03:43:20.500 to 03:43:21.000 UTC+05:30');
    await page.hover('#strip', { position: { x: 150, y: 25 } });
    await expectText(page, '#tip', 'at 03:43:20.000 UTC+05:30');
    await page.click('#zone');
    await expectText(page, '#selection', 'from 22:13:20.500 to 22:13:21.000 UTC (');
    await expectText(page, '#subtitle', '2023-11-14 22:13:20 UTC ');
  },

  async phone(page) {
    assert.equal(await page.evaluate('document.documentElement.scrollWidth'), 390);
    await page.touchscreen.tap(...await frameAt(page, 2, 0.6));
    await expectText(page, '#detail', /^update · .*25.0% of all/);
    await expectWholeDetail(page);
    await press(page, 'ArrowDown');
    await expectText(page, '#detail', '12.5% of all');
    await expectWholeDetail(page);
  },

  async habits(page) {
    await page.fill('#search', 'copy ');
    await expectText(page, '#matched', '37.5% matched');
    await press(page, 'Enter');
    await expectText(page, '#matched', '37.5% matched · 1 of 2');
    await expectText(page, '#selection', 'zoomed to copy');
    await press(page, 'n');
    await expectText(page, '#matched', '2 of 2');

    // Only the half of `copy` that is below `update` is left.
    await press(page, 'ArrowUp', 'Enter', 'i', 'ArrowDown');
    await expectText(page, '#selection', 'zoomed to update · innermost');
    await expectText(page, '#detail', /^copy · 50 samples \(500 ms\), 12.5% of all/);
    await press(page, 'i');
    await expectText(page, '#detail', /^update · 100 samples/);

    await dragOverStrip(page, 0.5, 1);
    await expectText(page, '#selection', 'from ');
    await press(page, 'Escape');
    await expectText(page, '#selection', /^400 samples.*zoomed to update/);
    await press(page, 'Escape');
    await expectNoZoom(page);

    await page.focus('#legend > :last-child');
    await press(page, 'Tab');
    assert.equal(await page.$eval('#graph:focus-visible',
      graph => graph.ownerDocument.defaultView.getComputedStyle(graph).outlineStyle), 'solid');
  },
};

module.exports = { checks, tabOptions };
