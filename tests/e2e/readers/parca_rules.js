// usage: node parca_rules.js FILE.pb.gz [--spoil]
//
// Fails if the profile breaks one of the rules by which Parca refuses a profile, in its
// pkg/normalizer/validate.go. Else prints each mapping's id and file. With --spoil, each rule must
// also notice a fault that is put into a copy of the profile.
'use strict';

const assert = require('assert').strict;
const fs = require('fs');
const zlib = require('zlib');

function readVarint(input) {
  let value = 0;
  for (let scale = 1; ; scale *= 128) {
    const byte = input.bytes.readUInt8(input.at++);
    value += (byte & 127) * scale;
    if (byte < 128) return value;
  }
}

function readBytes(input) {
  const length = readVarint(input);
  assert(input.at + length <= input.bytes.length, 'a field is cut short');
  input.at += length;
  return input.bytes.subarray(input.at - length, input.at);
}

// Returns a function from a field's number to the list of its values.
function fieldsOf(bytes) {
  const fields = [];
  for (const input = { bytes, at: 0 }; input.at < bytes.length; ) {
    const tag = readVarint(input);
    assert([0, 2].includes(tag & 7), 'profile.proto has only varints and bytes');
    fields.push({ number: tag >> 3, value: tag & 7 ? readBytes(input) : readVarint(input) });
  }
  return (number) => fields.filter((field) => field.number === number).map((field) => field.value);
}

function unpack(bytes) {
  const numbers = [];
  for (const input = { bytes, at: 0 }; input.at < bytes.length; ) numbers.push(readVarint(input));
  return numbers;
}

function readProfile(path) {
  const top = fieldsOf(zlib.gunzipSync(fs.readFileSync(path)));
  const each = (messages, read) => messages.map((bytes) => read(fieldsOf(bytes)));
  const last = (values) => values.pop() || 0;
  return {
    sampleTypes: top(1).length,
    samples: each(top(2), (field) => ({
      locations: field(1).flatMap(unpack),
      values: field(2).flatMap(unpack),
      labels: each(field(3), (label) => ({ key: last(label(1)), text: last(label(2)) })),
    })),
    mappings: each(top(3), (field) => ({ id: last(field(1)), texts: [5, 6].map(field).map(last) })),
    locations: each(top(4), (field) => ({
      id: last(field(1)),
      mapping: last(field(2)),
      functions: each(field(4), (line) => last(line(1))),
    })),
    functions: each(top(5), (field) => ({
      id: last(field(1)),
      texts: [2, 3, 4].map(field).map(last),
    })),
    strings: top(6).map(String),
  };
}

const labelsOf = (p) => p.samples.flatMap((sample) => sample.labels);
const isText = (p) => (index) => index < p.strings.length;

const RULES = [
  {
    says: 'the first string is empty',
    holds: (p) => p.strings[0] === '',
    spoil: (p) => p.strings.reverse(),
  },
  ...['mappings', 'functions', 'locations'].map((table) => ({
    says: `${table} are numbered from 1, in their order`,
    holds: (p) => p[table].every((row, index) => row.id === index + 1),
    spoil: (p) => p[table].reverse(),
  })),
  ...['mappings', 'functions'].map((table) => ({
    says: `the texts of ${table} exist`,
    holds: (p) => p[table].every((row) => row.texts.every(isText(p))),
    spoil: (p) => p[table][0].texts.fill(p.strings.length),
  })),
  {
    says: "a location's mapping exists, if it has one",
    holds: (p) => p.locations.every((location) => location.mapping <= p.mappings.length),
    spoil: (p) => p.mappings.pop(),
  },
  {
    says: "a line's function exists",
    holds: (p) => p.locations.every((row) => Math.max(...row.functions) <= p.functions.length),
    spoil: (p) => p.functions.pop(),
  },
  {
    says: 'there are types if there are samples',
    holds: (p) => p.sampleTypes > 0 || p.samples.length === 0,
    spoil: (p) => Object.assign(p, { sampleTypes: 0 }),
  },
  {
    says: 'a sample has a value of each type',
    holds: (p) => p.samples.every((sample) => sample.values.length === p.sampleTypes),
    spoil: (p) => p.samples[0].values.push(1),
  },
  {
    says: 'no location of a sample is 0',
    holds: (p) => p.samples.every((sample) => !sample.locations.includes(0)),
    spoil: (p) => p.samples[0].locations.push(0),
  },
  {
    says: "a sample's locations exist",
    holds: (p) => p.samples.flatMap((row) => row.locations).every((id) => id <= p.locations.length),
    spoil: (p) => p.locations.pop(),
  },
  {
    says: 'a label has a key',
    holds: (p) => labelsOf(p).every((label) => label.key !== 0),
    spoil: (p) => Object.assign(labelsOf(p)[0], { key: 0 }),
  },
  {
    says: "a label's key and text exist",
    holds: (p) => labelsOf(p).flatMap((label) => [label.key, label.text]).every(isText(p)),
    spoil: (p) => Object.assign(labelsOf(p)[0], { text: p.strings.length }),
  },
];

const profile = readProfile(process.argv[2]);
for (const rule of RULES) {
  assert(rule.holds(profile), `it is not true that ${rule.says}`);
  if (process.argv[3] === '--spoil') {
    const copy = JSON.parse(JSON.stringify(profile));
    rule.spoil(copy);
    assert(!rule.holds(copy), `a fault was missed by the rule that ${rule.says}`);
  }
}
for (const mapping of profile.mappings) console.log(mapping.id, profile.strings[mapping.texts[0]]);
