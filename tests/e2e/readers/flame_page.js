// usage: node flame_page.js CHECK FILE [CHECK FILE]...
//
// Uses each page with mouse and keys, as a person would, in a tab of its own in one Chromium.
'use strict';

const assert = require('assert').strict;
const { withBrowser, withTab } = require('./browser');
const { expectText, frameAt, colourAt, dragOverStrip, press, rowsOf } = require('./flame_actions');
const { checks: details, tabOptions } = require('./flame_details');

async function useMouse(page) {
  await expectText(page, '#selection', '300 samples (3 s) · 3 threads');
  const running = await colourAt(page, 0, 0.32);
  const runnable = await colourAt(page, 0, 0.35);
  const blocked = await colourAt(page, 0, 0.52);
  assert(running.red > running.blue && runnable.green > running.green + 20);
  assert(runnable.red > runnable.blue && blocked.blue > blocked.red);
  await page.mouse.move(...await frameAt(page, 0, 0.5));
  await expectText(page, '#tip', '33.3% on a CPU, 16.7% waiting for a CPU, 50.0% blocked');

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
  await expectText(page, '#selection',
    /^150 samples.*from 22:13:20.000 to 22:13:20.500 UTC \(500 ms\) · zoomed to serve/);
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
  await expectText(page, '#selection', /^30 samples.*from 22:13:20.050 to 22:13:20.150/);

  const light = await colourAt(page, 0, 0.2);
  await press(page, 'd', '?');
  assert((await colourAt(page, 0, 0.2)).green < light.green - 50);
  assert(await page.isVisible('#help'));
}

const checks = {
  ...details,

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

  async chart(page) {
    const select = 'SELECT <b>?</b>';
    assert.deepEqual(await rowsOf(page, '#activity-list'),
      [`2|61.5%|${select}`, '1|30.8%|UPDATE t', '0.25|7.7%|(no statement)']);
    await expectText(page, '#active-count', '3.25 active');
    const { width, height } = await page.locator('#chart').boundingBox();
    await page.hover('#chart', { position: { x: width / 3, y: height - 5 } });
    await expectText(page, '#tip', /^2 active at 22:13:20.\d+ UTC2 SELECT <b>\?<\/b>$/);

    // Of five threads at most, the third from the bottom.
    await page.click('#chart', { position: { x: width - 10, y: height / 2 } });
    await expectText(page, '#selection', /^100 samples.*only UPDATE t/);
    await page.mouse.move(...await frameAt(page, 2, 0.02));
    await expectText(page, '#tip', /^update100 samples \(1 s\), 100.0%/);
    await page.click('#by-wait');
    assert.deepEqual(await rowsOf(page, '#activity-list'),
      ['0.5|50.0%|on a CPU', '0.5|50.0%|lock: lock_row, in futex']);
    await page.click('#activity-list >> text=lock_row');
    await expectText(page, '#selection', /^50 samples.*only UPDATE t · only lock: lock_row/);
    await page.click('#reset');
    await dragOverStrip(page, 0, 0.4);
    await expectText(page, '#active-count', '2 active');
    assert.deepEqual(await rowsOf(page, '#activity-list'),
      ['1|50.0%|on a CPU', '1|50.0%|waiting for a CPU']);
    await press(page, '0', 'a');
    await expectText(page, '#activity-list', '7.7%disk: [liburing.so.2.3], in io_uring_enter');
    await expectText(page, '#selection', /^325 samples.*without idle threads/);
  },

  /** Snapshots of a real server, in which three statements wait for a table. */
  async server(page) {
    const [first] = await rowsOf(page, '#activity-list');
    assert.match(first, /^3\|[\d.]+%\|SELECT /);
    await page.click('#activity-list > :first-child');
    await page.fill('#search', 'MDL_context::acquire_lock');
    await expectText(page, '#matched', '100.0% matched');
    await expectText(page, '#selection', /^9 samples/);
  },

  async table(page) {
    const rows = () => rowsOf(page, '#table-body');
    await page.click('#functions');
    assert.deepEqual((await rows()).slice(0, 2), ['37.5%|37.5%|copy', '25.0%|50.0%|scan']);
    await page.click('th >> text=Total');
    assert.equal((await rows())[0], '0.0%|100.0%|main');
    await page.click('th >> text=Total');
    assert.equal((await rows())[0], '6.3%|6.3%|[liburing.so.2.3]');
    await page.click('td >> text=[liburing.so.2.3]');
    await expectText(page, '#matched', '6.3% matched');
    await page.click('th >> text=Function');
    assert.match((await rows())[1], /\|copy$/);
    await page.fill('#search', 'update');
    assert.deepEqual(await rows(), ['0.0%|25.0%|update']);
    await press(page, 'Enter');
    await page.fill('#search', 'copy');
    assert.deepEqual(await rows(), ['12.5%|12.5%|copy']);
  },

  /** The stall lasts from minute 30 to 45. */
  async busy_hour(page) {
    await expectText(page, '#subtitle', /merged into steps of \d\d? s/);
    await expectText(page, '#selection', /^11,880,000 samples.*33 threads/);
    await expectText(page, '#active-count', '33 active');
    await page.fill('#search', 'stall');
    await expectText(page, '#matched', '24.2% matched');
    await page.fill('#threads', 'worker');
    await dragOverStrip(page, 0.52, 0.73);
    await expectText(page, '#matched', '100.0% matched');
    await dragOverStrip(page, 0.1, 0.48);
    await expectText(page, '#matched', 'no match');
    await expectText(page, '#active-count', '32 active');
    const bytes = await page.evaluate('performance.memory.usedJSHeapSize');
    assert(bytes < 400e6, `the page takes ${bytes} bytes`);
  },

  async comparison(page) {
    assert(!await page.isVisible('#strip'));
    await page.mouse.move(...await frameAt(page, 2, 0.1));
    await expectText(page, '#tip', 'lock25.0% → 75.0% (+50.0 points)');
    await page.mouse.move(...await frameAt(page, 2, 0.95));
    await expectText(page, '#tip', 'gone25.0% → 0.0% (-25.0 points)');
    const [grew, shrank] = [await colourAt(page, 2, 0.3), await colourAt(page, 2, 0.98)];
    assert(grew.red > grew.blue && shrank.blue > shrank.red);
    await press(page, 'f');
    const rows = await rowsOf(page, '#table-body');
    assert.equal(rows[0], '+50.0|+50.0|25.0%|75.0%|lock');
    assert(rows.slice(1, 3).includes('-25.0|-25.0|25.0%|0.0%|gone'));
    await page.click('th >> text=self');
    await page.click('th >> text=self');
    assert.match((await rowsOf(page, '#table-body'))[0], /^-25.0/);
  },
};

withBrowser(async browser => {
  for (let at = 2; at < process.argv.length; at += 2) {
    const [name, file] = process.argv.slice(at);
    assert(checks[name], `there is no check ${name}`);
    await withTab(browser, file, checks[name], { timezoneId: 'UTC', ...tabOptions[name] })
      .then(() => console.log(`${name}: ok`), error => {
        console.error(`${name}:`, error);
        process.exitCode = 1;
      });
  }
}).catch(error => {
  console.error(error);
  process.exitCode = 1;
});
