// usage: node timeline.js FILE
//
// Loads Trace Event JSON, plain or gzipped, in the trace engine of Chromium's DevTools. Fails if
// slices of a track cross or an arrow is bound to nothing. Else lists what is there, in ms:
//
//   slice PROCESS/TRACK START+DURATION NAME ARGS   with a > before NAME for each slice around it
//   instant PROCESS/TRACK TIME NAME ARGS
//   counter PROCESS TIME NAME ARGS
//   arrow PROCESS/TRACK TIME NAME -> PROCESS/TRACK TIME NAME
'use strict';

const assert = require('assert').strict;
const fs = require('fs');
const zlib = require('zlib');

function readEvents(path) {
  const bytes = fs.readFileSync(path);
  const decoder = new TextDecoder('utf-8', { fatal: true });
  return JSON.parse(decoder.decode(bytes[0] === 0x1f ? zlib.gunzipSync(bytes) : bytes)).traceEvents;
}

const ms = microseconds => Number((microseconds / 1000).toFixed(6));
const endNs = event => Math.round(event.ts * 1000) + Math.round(event.dur * 1000);

function describe({ name, args = {} }) {
  return JSON.stringify(name).slice(1, -1) +
    (Object.keys(args).length ? ` ${JSON.stringify(args)}` : '');
}

function listSlices(entries, trackOf) {
  const around = [];
  for (const event of entries.filter(({ ph, dur }) => ph === 'X' && dur > 0)) {
    while (around.length && endNs(around.at(-1)) <= Math.round(event.ts * 1000)) around.pop();
    assert(!around.length || endNs(event) <= endNs(around.at(-1)),
      `${event.name} at ${event.ts} crosses the end of the slice around it`);
    console.log(`slice ${trackOf(event)} ${ms(event.ts)}+${ms(event.dur)} ` +
      '>'.repeat(around.length) + describe(event));
    around.push(event);
  }
}

async function main(path) {
  const { analyzeEvents } = await import('@paulirish/trace_engine/analyze-trace.mjs');
  const events = readEvents(path);
  const { Meta, Renderer, Flows } = (await analyzeEvents(events)).parsedTrace.data;
  const processOf = ({ pid }) => describe(Meta.processNames.get(pid).args);
  const trackOf = event =>
    `${processOf(event)}/${describe(Meta.threadsInProcess.get(event.pid).get(event.tid).args)}`;
  const count = (list, phase) => list.filter(({ ph }) => ph === phase).length;
  const threads = [...Renderer.processes.values()].flatMap(one => [...one.threads.values()]);

  assert(events.every(({ ts }) => ts >= 0), 'Perfetto drops events before time 0');
  assert.equal(count(threads.flatMap(({ entries }) => entries), 'X'), count(events, 'X'));
  assert.equal(Flows.flows.length, count(events, 's'), 'an arrow is not bound');
  for (const { entries } of threads) listSlices(entries, trackOf);
  for (const event of events) {
    const rest = `${ms(event.ts)} ${describe(event)}`;
    if (event.ph === 'i') console.log(`instant ${trackOf(event)} ${rest}`);
    if (event.ph === 'C') console.log(`counter ${processOf(event)} ${rest}`);
  }
  for (const flow of Flows.flows) {
    const ends = flow.map(end => `${trackOf(end)} ${ms(end.ts)} ${describe({ name: end.name })}`);
    console.log(`arrow ${ends.join(' -> ')}`);
  }
}

main(process.argv[2]).catch(error => {
  console.error(error);
  process.exitCode = 1;
});
