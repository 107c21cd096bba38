// node perfetto_import.js FOLDER TRACE...
//
// Imports each trace into Perfetto's trace processor, and fails unless that finds no error, and as
// many slices and arrows as the file has. FOLDER holds the processor as Perfetto's web page runs it:
// trace_processor.wasm, and engine_bundle.js, which expects to be a web worker.
'use strict';
const fs = require('fs');
const path = require('path');
const vm = require('vm');

// The processor speaks protobuf. A field's value is a number or bytes.
function varint(value) {
  const bytes = [];
  for (; value >= 128; value = Math.floor(value / 128)) bytes.push(value % 128 + 128);
  return Buffer.from([...bytes, value]);
}

function field(number, value) {
  if (typeof value === 'number') return Buffer.concat([varint(number * 8), varint(value)]);
  return Buffer.concat([varint(number * 8 + 2), varint(value.length), value]);
}

// The bytes of the first field with this number, or none.
function bytesOf(message, wanted) {
  let at = 0;
  const next = () => {
    let value = 0;
    for (let scale = 1, more = true; more; scale *= 128) {
      more = message[at] >= 128;
      value += message[at++] % 128 * scale;
    }
    return value;
  };
  while (at < message.length) {
    const key = next(), value = next();
    if (key % 8 !== 2) continue;
    if (key >> 3 === wanted) return message.subarray(at, at + value);
    at += value;
  }
  return Buffer.alloc(0);
}

// Gives a function that sends one request, and returns the answer.
async function startProcessor(folder) {
  const wasm = fs.readFileSync(path.join(folder, 'trace_processor.wasm'));
  const worker = {
    console, performance, setTimeout, TextDecoder, Uint8Array,
    crypto: require('crypto').webcrypto,
    location: {href: ''},
    importScripts() {},
    XMLHttpRequest: class { response = wasm; open() {} send() {} },
  };
  worker.self = worker;
  vm.runInNewContext(fs.readFileSync(path.join(folder, 'engine_bundle.js'), 'utf8'), worker);
  await new Promise(setImmediate);

  let answer = [], sequence = 0;
  const port = {postMessage: bytes => answer.push(Buffer.from(bytes))};
  worker.onmessage({data: port});
  return (method, ...fields) => {
    answer = [];
    const request = Buffer.concat([field(1, sequence++), field(2, method), ...fields]);
    port.onmessage({data: field(1, request)});
    return bytesOf(Buffer.concat(answer), 1);
  };
}

async function check(folder, file) {
  const append = 1, finish = 2, query = 3;
  const call = await startProcessor(folder);
  const refuseError = result => {
    if (bytesOf(result, 2).length > 0) throw new Error(`${file}: ${bytesOf(result, 2)}`);
    return result;
  };
  const select = sql => {
    const text = Buffer.from(`select '=' || ifnull((select ${sql}), '')`);
    const result = refuseError(bytesOf(call(query, field(103, field(1, text))), 203));
    const cell = bytesOf(bytesOf(result, 3), 5).toString();
    if (!cell.startsWith('=')) throw new Error(`no answer to: select ${sql}`);
    return cell.slice(1, -1);
  };

  const trace = fs.readFileSync(file);
  refuseError(bytesOf(call(append, field(101, trace)), 201));
  call(finish);
  const slices = JSON.parse(trace).traceEvents.filter(event => event.ph === 'X');
  const onDevices = slices.filter(event => event.cat).length;
  const checks = [
    ['errors', "group_concat(name) from stats where value > 0 and severity != 'info'", ''],
    ['slices', 'count(*) from slice', slices.length],
    ['tracks', 'count(distinct track_id) from slice', new Set(slices.map(each => each.tid)).size],
    ['device events', "count(*) from slice where category in ('upload', 'kernel', 'download')",
      onDevices],
    ['arrows', `count(*) from flow join slice a on a.id = slice_out join slice b on b.id = slice_in
      where extract_arg(a.arg_set_id, 'args.site') = extract_arg(b.arg_set_id, 'args.site')`,
      onDevices],
  ];
  const found = checks.map(([name, sql, expected]) => {
    const value = select(sql);
    if (value !== String(expected))
      throw new Error(`${file}: for ${name}, Perfetto has "${value}" and not "${expected}"`);
    return `${value || 'no'} ${name}`;
  });
  console.log(`${path.basename(file)}: ${found.join(', ')}`);
}

(async () => {
  const [folder, ...files] = process.argv.slice(2);
  if (files.length === 0) throw new Error('usage: node perfetto_import.js FOLDER TRACE...');
  for (const file of files) await check(folder, file);
})().catch(error => {
  console.error(error.message);
  process.exit(1);
});
