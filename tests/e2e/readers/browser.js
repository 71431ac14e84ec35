// Opens a file in headless Chromium: $CHROMIUM, or the one on PATH.
'use strict';

const assert = require('assert').strict;
const fs = require('fs');
const path = require('path');
const { pathToFileURL } = require('url');
const { chromium } = require('playwright-core');

function findProgram(...names) {
  const found = process.env.PATH.split(':')
    .flatMap(folder => names.map(name => path.join(folder, name)))
    .find(file => fs.existsSync(file));
  assert(found, `${names[0]} is missing; run make deps`);
  return found;
}

async function withBrowser(use) {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM || findProgram('chromium', 'chromium-browser'),
    args: ['--disable-gpu', '--disable-quic'],
  });
  try {
    await use(browser);
  } finally {
    await browser.close();
  }
}

/** Fails if the page logs anything, throws, or asks for any other file. */
async function withTab(browser, file, use, options = {}) {
  const url = pathToFileURL(file).href;
  const viewport = { width: 1200, height: 700 };
  const page = await browser.newPage({ viewport, offline: true, ...options });
  const faults = [];
  page.on('console', message => faults.push(message.text()));
  page.on('pageerror', error => faults.push(error.stack));
  page.on('request', request => request.url().split('#')[0] === url || faults.push(request.url()));
  try {
    await page.goto(url);
    assert.deepEqual(faults, []);
    await use(page);
  } finally {
    await page.close();
    assert.deepEqual(faults, []);
  }
}

function withPage(file, use, options = {}) {
  return withBrowser(browser => withTab(browser, file, use, options));
}

module.exports = { findProgram, withBrowser, withTab, withPage };
