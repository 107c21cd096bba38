// The timeline, and the tables' sorting. Names reach this script only as the page's own text.
// Drawing takes one binary search per pixel and visible lane, however many events there are.
'use strict';

const LANE_HEIGHT = 22;
const AXIS_HEIGHT = 24;
const MAX_VISIBLE_LANES = 16;
const NARROWEST_VIEW = 100;  // Nanoseconds, like all times here.
const LINE_COLOURS = ['#3b7dd8', '#8e6bc9', '#17a2b8', '#a07855', '#d765b0', '#5561a8'];
const PHASES = ['', 'upload', 'kernel', 'download'];  // A call has none.
const PHASE_COLOURS = ['', '#e8a01e', '#2a9461', '#d1495b'];

const byId = (id) => document.getElementById(id);
const scroller = byId('timeline');
const canvas = scroller.querySelector('canvas');
const pen = canvas.getContext('2d');
const rows = [...document.querySelectorAll('#lines tbody tr')];
const colourOf = (row) => LINE_COLOURS[row] ?? '#8a8f98';

// An event's tag is its row of the table times four, plus its phase.
function readLane(numbers, label) {
  const count = numbers.length / 3;
  const lane = {
    label,
    starts: new Float64Array(count),
    ends: new Float64Array(count),
    tags: new Uint32Array(count),
    busyBefore: new Float64Array(count + 1),
  };
  for (let i = 0, start = 0; i < count; ++i) {
    lane.starts[i] = start += numbers[3 * i];
    lane.ends[i] = start + numbers[3 * i + 1];
    lane.tags[i] = numbers[3 * i + 2];
    lane.busyBefore[i + 1] = lane.busyBefore[i] + numbers[3 * i + 1];
  }
  return lane;
}

// Times count from the first event, which came `origin` after the first process's start.
function readEvents() {
  const labels = [...byId('lanes').children].map((item) => item.textContent);
  const numbers = JSON.parse(byId('events').textContent);
  const origin = numbers.reduce((least, [start]) => Math.min(least, start), Infinity);
  for (const lane of numbers) lane[0] -= origin;
  const lanes = numbers.map((lane, index) => readLane(lane, labels[index]));
  const latest = (time, {ends}) => ends.reduce((a, b) => Math.max(a, b), time);
  const count = lanes.reduce((sum, {tags}) => sum + tags.length, 0);
  return {lanes, origin, end: lanes.reduce(latest, NARROWEST_VIEW), count};
}

function nameOf(tag) {
  const [kind, where] = [...rows[tag >> 2].querySelectorAll('.words')];
  return `${PHASES[tag & 3] || kind.textContent} ${where.textContent}`;
}

const run = readEvents();
const view = {start: 0, span: run.end, picked: -1, left: 0, width: 1};

const xOf = (time) => view.left + (time - view.start) / view.span * view.width;
const timeAt = (x) => view.start + (x - view.left) / view.width * view.span;

// With as many decimals as it takes to tell times apart that differ by `step`.
function formatTime(time, step = time / 100) {
  const [size, unit] =
      [[1e9, 's'], [1e6, 'ms'], [1e3, '\u00b5s']].find(([size]) => time >= size) ?? [1, 'ns'];
  const decimals = Math.max(0, Math.ceil(Math.log10(size / Math.max(step, 1))));
  return `${(time / size).toFixed(decimals)} ${unit}`;
}

function firstStartingFrom(lane, time) {
  let [low, high] = [0, lane.starts.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (lane.starts[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

// Where many events share a pixel, its bar is as high as the lane was busy.
function drawLane(lane, top) {
  const full = LANE_HEIGHT - 4;
  const bar = (index, left, width, height) => {
    const tag = lane.tags[index];
    pen.globalAlpha = view.picked < 0 || view.picked === tag >> 2 ? 1 : 0.15;
    pen.fillStyle = PHASE_COLOURS[tag & 3] || colourOf(tag >> 2);
    pen.fillRect(left, top + 2 + full - height, width, height);
  };
  const event = (index) => {
    const left = Math.max(xOf(lane.starts[index]), view.left);
    const width = Math.min(xOf(lane.ends[index]), view.left + view.width) - left;
    if (width >= 0) bar(index, left, width > 4 ? width - 1 : Math.max(width, 1), full);
    if (width < 50) return;
    const name = nameOf(lane.tags[index]);
    pen.fillStyle = 'white';
    if (pen.measureText(name).width < width - 8) pen.fillText(name, left + 4, top + LANE_HEIGHT / 2);
  };

  let next = firstStartingFrom(lane, view.start);
  if (next > 0) event(next - 1);
  for (let x = view.left; x < view.left + view.width; ++x) {
    const first = next;
    next = firstStartingFrom(lane, timeAt(x + 1));
    if (next - first > 2) {
      const busy = (lane.busyBefore[next] - lane.busyBefore[first]) * view.width / view.span;
      // The event that is running halfway through the pixel is most likely its commonest kind.
      const typical = Math.max(first, firstStartingFrom(lane, timeAt(x + 0.5)) - 1);
      bar(typical, x, 1, Math.max(3, Math.min(busy, 1) * full));
      if (xOf(lane.ends[next - 1]) > x + 2) event(next - 1);
    } else {
      for (let index = first; index < next; ++index) event(index);
    }
  }
  pen.globalAlpha = 1;
}

function drawAxis(ink, height) {
  const least = view.span / view.width * 120;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size >= least);
  pen.clearRect(0, 0, view.left + view.width, AXIS_HEIGHT);
  pen.fillStyle = ink;
  for (let tick = 0; tick <= view.span / step; ++tick) {
    const time = (Math.ceil(view.start / step) + tick) * step;
    pen.fillText(formatTime(time, step), xOf(time) + 4, AXIS_HEIGHT / 2);
    pen.globalAlpha = 0.15;
    pen.fillRect(Math.round(xOf(time)), 0, 1, height);
    pen.globalAlpha = 1;
  }
}

function draw() {
  const height = AXIS_HEIGHT + Math.min(run.lanes.length, MAX_VISIBLE_LANES) * LANE_HEIGHT;
  scroller.style.height = canvas.style.height = `${height}px`;
  byId('spacer').style.height = `${Math.max(0, run.lanes.length - MAX_VISIBLE_LANES) * LANE_HEIGHT}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = '12px system-ui, sans-serif';
  pen.textBaseline = 'middle';
  const longest = run.lanes.reduce((text, {label}) => label.length > text.length ? label : text, '');
  view.left = Math.ceil(Math.min(pen.measureText(longest).width + 16, canvas.clientWidth / 2));
  view.width = Math.max(canvas.clientWidth - view.left, 1);

  const ink = getComputedStyle(canvas).color;
  const first = Math.floor(scroller.scrollTop / LANE_HEIGHT);
  run.lanes.slice(first, first + MAX_VISIBLE_LANES + 1).forEach((lane, offset) => {
    const top = AXIS_HEIGHT + (first + offset) * LANE_HEIGHT - scroller.scrollTop;
    pen.fillStyle = ink;
    pen.fillText(lane.label, 6, top + LANE_HEIGHT / 2, view.left - 12);
    drawLane(lane, top);
  });
  drawAxis(ink, height);
  byId('status').textContent = `Showing ${formatTime(view.span)} of ${formatTime(run.end)}; ` +
      `${run.count.toLocaleString('en')} events in ${run.lanes.length} lanes.`;
}

function show(start, span) {
  view.span = span;
  view.start = Math.min(Math.max(start, 0), run.end - span);
  draw();
}

function zoom(factor, x = view.left + view.width / 2) {
  const span = Math.min(Math.max(view.span / factor, NARROWEST_VIEW), run.end);
  show(timeAt(x) - (x - view.left) / view.width * span, span);
}

function pick(row) {
  view.picked = row === view.picked ? -1 : row;
  rows.forEach((each, index) => each.classList.toggle('picked', index === view.picked));
  draw();
}

function eventAt({offsetX, offsetY}) {
  const lane = run.lanes[Math.floor((offsetY - AXIS_HEIGHT + scroller.scrollTop) / LANE_HEIGHT)];
  if (!lane || offsetX < view.left || offsetY < AXIS_HEIGHT) return null;
  const index = firstStartingFrom(lane, timeAt(offsetX + 1)) - 1;
  if (index < 0 || xOf(lane.ends[index]) < offsetX - 2) return null;
  return {tag: lane.tags[index], start: lane.starts[index], end: lane.ends[index]};
}

function showTooltip(pointer) {
  const found = eventAt(pointer);
  const tooltip = byId('tooltip');
  tooltip.hidden = !found;
  if (!found) return;
  tooltip.textContent = `${nameOf(found.tag)}\n` +
      `${formatTime(found.end - found.start)} at ${formatTime(found.start, view.span / view.width)}`;
  tooltip.style.left = `${Math.min(pointer.clientX + 12, innerWidth - tooltip.offsetWidth - 20)}px`;
  tooltip.style.top = `${pointer.clientY + 16}px`;
}

function connectTimeline() {
  let drag = null;
  canvas.onpointerdown = (pointer) => {
    drag = {x: pointer.clientX, start: view.start};
    canvas.setPointerCapture(pointer.pointerId);
  };
  canvas.onpointermove = (pointer) => {
    if (drag) show(drag.start - (pointer.clientX - drag.x) / view.width * view.span, view.span);
    showTooltip(pointer);
  };
  canvas.onpointerup = (pointer) => {
    if (drag && Math.abs(pointer.clientX - drag.x) < 3) pick((eventAt(pointer)?.tag ?? -4) >> 2);
    drag = null;
  };
  canvas.onpointercancel = () => drag = null;
  canvas.onpointerleave = () => byId('tooltip').hidden = true;
  canvas.ondblclick = (pointer) => zoom(4, pointer.offsetX);
  canvas.addEventListener('wheel', (wheel) => {
    if (!wheel.ctrlKey && !wheel.metaKey) return;
    wheel.preventDefault();
    zoom(Math.exp(-wheel.deltaY / 200), wheel.offsetX);
  }, {passive: false});
  canvas.onkeydown = ({key}) => {
    const step = {ArrowLeft: -0.2, ArrowRight: 0.2}[key];
    if (step) show(view.start + step * view.span, view.span);
    if (key === '+' || key === '-') zoom(key === '+' ? 2 : 0.5);
  };
  byId('zoom-in').onclick = () => zoom(4);
  byId('zoom-out').onclick = () => zoom(1 / 4);
  byId('whole').onclick = () => show(0, run.end);
  scroller.onscroll = window.onresize = draw;
}

function onActivation(element, action) {
  element.onclick = action;
  element.onkeydown = ({key}) => key !== 'Enter' || action();
}

function connectRows() {
  rows.forEach((row, index) => {
    row.querySelector('.words').style.setProperty('--colour', colourOf(index));
    onActivation(row, () => pick(index));
  });
  [...byId('legend').children].forEach(
      (key, index) => key.style.setProperty('--colour', PHASE_COLOURS[index + 1]));
  for (const gap of document.querySelectorAll('#gaps tbody tr')) {
    onActivation(gap, () => {
      const span = Math.min(Math.max(2 * gap.dataset.span, NARROWEST_VIEW), run.end);
      show(gap.dataset.start - run.origin - span / 4, span);
      scroller.scrollIntoView({block: 'nearest'});
    });
  }
}

function connectSorting(table) {
  const titles = [...table.tHead.rows[0].cells];
  const body = table.tBodies[0];
  titles.forEach((title, column) => title.onclick = () => {
    const cell = (row) => row.cells[column];
    const descends = title.ariaSort !== 'descending';
    const compare = (a, b) => cell(a).dataset.value ?
        cell(a).dataset.value - cell(b).dataset.value :
        cell(a).textContent.localeCompare(cell(b).textContent, 'en', {numeric: true});
    for (const other of titles) other.ariaSort = null;
    title.ariaSort = descends ? 'descending' : 'ascending';
    for (const row of [...body.rows].sort((a, b) => descends ? compare(b, a) : compare(a, b)))
      body.append(row);
  });
}

connectTimeline();
connectRows();
document.querySelectorAll('table').forEach(connectSorting);
if (rows.length > 0) byId('lines').querySelector('th').ariaSort = 'descending';
draw();
