// usage: node firefox.js FILE
//
// Uses the page of the scene `statements` in headless Firefox ($FIREFOX, or the one on PATH),
// through WebDriver BiDi on loopback.
'use strict';

const assert = require('assert').strict;
const { spawn } = require('child_process');
const { once } = require('events');
const fs = require('fs');
const path = require('path');
const { pathToFileURL } = require('url');
const WebSocket = require('ws');
const { findProgram } = require('./browser');

const ENTER = '\ue007';

/** Resolves to the address of its WebSocket. */
function addressOf(firefox) {
  let log = '';
  return new Promise((resolve, reject) => {
    firefox.stderr.on('data', text => {
      const found = (log += text).match(/listening on (ws:\/\/127\.0\.0\.1:\d+)\s/);
      if (found) resolve(`${found[1]}/session`);
    });
    firefox.on('error', reject);
    firefox.on('exit', () => reject(new Error(`Firefox ended: ${log}`)));
  });
}

/** Returns a function that runs a command. What the page logs or throws goes to `faults`. */
async function connect(address, faults) {
  const socket = new WebSocket(address);
  let lastId = 0;
  socket.on('message', text => {
    const message = JSON.parse(text);
    if (message.type === 'event') faults.push(message.params.text);
    else socket.emit(`reply ${message.id}`, message);
  });
  await once(socket, 'open');
  return async (method, params) => {
    socket.send(JSON.stringify({ id: ++lastId, method, params }));
    const [reply] = await once(socket, `reply ${lastId}`);
    assert.equal(reply.type, 'success', `${method}: ${reply.message}`);
    return reply.result;
  };
}

async function usePage(send, context) {
  const evaluate = async expression => (
    await send('script.evaluate', { expression, target: { context }, awaitPromise: false })
  ).result.value;
  const expectText = async (id, expected) => {
    const deadline = Date.now() + 20000;
    const expression = `document.getElementById('${id}').textContent`;
    for (let text; !expected.test(text = await evaluate(expression));) {
      assert(Date.now() < deadline, `#${id} says "${text}", not ${expected}`);
      await new Promise(resolve => setTimeout(resolve, 20));
    }
  };
  const perform = (type, actions) => send('input.performActions',
    { context, actions: [{ type, id: type, actions }] });
  const type = text => perform('key', [...text].flatMap(
    value => [{ type: 'keyDown', value }, { type: 'keyUp', value }]));
  /** From one share of an element's width to another, at that distance from its top. */
  const drag = async (id, y, from, to) => {
    const box = JSON.parse(await evaluate(
      `JSON.stringify(document.getElementById('${id}').getBoundingClientRect())`));
    const moveTo = share => (
      { type: 'pointerMove', x: Math.round(box.x + box.width * share), y: Math.round(box.y + y) });
    await perform('pointer', [moveTo(from), { type: 'pointerDown', button: 0 }, moveTo(to),
      { type: 'pointerUp', button: 0 }]);
  };

  await expectText('selection', /^400 samples/);
  await drag('graph', 45, 0.6, 0.6);
  await expectText('selection', /zoomed to update/);
  await send('browsingContext.traverseHistory', { context, delta: -1 });
  await expectText('selection', /^(?!.*zoomed)/);
  await type(`f/copy${ENTER}`);
  await expectText('matched', /^37.5% matched · 1 of 2/);
  await expectText('table-body', /^25.0%25.0%copy$/);
  await drag('activity-list', 30, 0.5, 0.5);
  await expectText('selection', /^100 samples.*only UPDATE t/);
  await drag('chart', 50, 0.8, 0.9);
  await expectText('selection', /from \d\d:\d\d:20.\d+ to/);
}

async function main() {
  const home = fs.mkdtempSync(path.resolve('firefox-'));
  // Nothing but the page is to be loaded, so all that Firefox would fetch itself goes nowhere.
  fs.writeFileSync(path.join(home, 'user.js'), 'user_pref("network.dns.disabled", true);\n');
  const firefox = spawn(process.env.FIREFOX || findProgram('firefox-esr', 'firefox'),
    ['--headless', '--no-remote', '--profile', home, '--remote-debugging-port', '0'],
    { env: { ...process.env, HOME: home }, stdio: ['ignore', 'ignore', 'pipe'], detached: true });
  const faults = [];
  try {
    const send = await connect(await addressOf(firefox), faults);
    await send('session.new', { capabilities: {} });
    const { context } = await send('browsingContext.create', { type: 'tab' });
    await send('session.subscribe', { events: ['log.entryAdded'], contexts: [context] });
    await send('browsingContext.setViewport', { context, viewport: { width: 1200, height: 700 } });
    await send('browsingContext.navigate',
      { context, url: pathToFileURL(process.argv[2]).href, wait: 'complete' });
    await usePage(send, context);
    assert.deepEqual(faults, []);
  } finally {
    if (firefox.pid && firefox.exitCode === null) process.kill(-firefox.pid, 'SIGKILL');
  }
}

main().catch(error => {
  console.error(error);
  process.exitCode = 1;
});
