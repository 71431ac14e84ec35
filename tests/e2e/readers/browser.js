// Opens a file in headless Chromium: $CHROMIUM, or the one on PATH.
'use strict';

const assert = require('assert').strict;
const fs = require('fs');
const path = require('path');
const { pathToFileURL } = require('url');
const { chromium } = require('playwright-core');

function findChromium() {
  const found = process.env.CHROMIUM || process.env.PATH.split(':')
    .flatMap(folder => ['chromium', 'chromium-browser'].map(name => path.join(folder, name)))
    .find(file => fs.existsSync(file));
  assert(found, 'chromium is missing; run make deps');
  return found;
}

/** Fails if the page logs anything, throws, or asks for any other file. */
async function withPage(file, use, options = {}) {
  const url = pathToFileURL(file).href;
  const browser = await chromium.launch({
    executablePath: findChromium(), args: ['--disable-gpu', '--disable-quic'],
  });
  try {
    const viewport = { width: 1200, height: 700 };
    const page = await browser.newPage({ viewport, offline: true, ...options });
    const faults = [];
    page.on('console', message => faults.push(message.text()));
    page.on('pageerror', error => faults.push(error.stack));
    page.on('request', request => request.url() === url || faults.push(request.url()));
    await page.goto(url);
    assert.deepEqual(faults, []);
    await use(page);
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
}

module.exports = { withPage };
