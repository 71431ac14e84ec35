'use strict';
/* exported describe, stackText */

const MAX_PLACES = 4;

/**
 * @param {Profile} profile
 * @param {Frame} frame
 */
function statesText(profile, frame) {
  const names = [profile.stateName('running'), profile.stateName('runnable'), 'blocked',
    'in an unknown state'];
  return Tree.partsOf(frame).flatMap((weight, i) => (
    weight > frame.whole * 1e-9 ? `${percent(weight / frame.whole)} ${names[i]}` : [])).join(', ');
}

/**
 * ", in 3 threads", where that is known and tells something.
 * @param {Tree} tree
 * @param {Uint8Array} isCounted By stack.
 */
function threadsText({ profile, choice }, isCounted) {
  if (!profile.tellsThreadsApart || profile.isInstant) return '';
  return `, in ${plural(profile.countThreads(choice, isCounted), 'thread')}`;
}

/**
 * The name of a box, its share, its function's share in all boxes, and its source lines.
 * @param {Tree} tree
 * @param {Frame} frame
 */
function describe(tree, frame) {
  const { profile } = tree;
  const lines = [tree.nameOf(frame)];
  if (profile.isComparison) {
    lines.push(tree.shareText(frame));
  } else {
    const self = tree.childrenOf(frame).reduce((rest, child) => rest - child.whole, frame.whole);
    const hasSelf = frame.parent && !tree.isInverted;
    lines.push(`${profile.formatWeight(frame.whole)}, ${tree.shareText(frame)} of all` +
      (hasSelf ? `, ${percent(self / tree.total)} in itself` : '') +
      threadsText(tree, tree.stacksOf(frame)));
    if (frame.unknown < frame.whole) lines.push(statesText(profile, frame));
  }
  const stacks = profile.stacksWith(name => name === frame.name);
  const total = tree.weighStacks(stacks);
  if (total.whole > frame.whole * (1 + 1e-9)) {
    const threads = profile.isComparison ? '' : threadsText(tree, stacks);
    lines.push(`In all its boxes: ${tree.shareText(total)}${threads}`);
  }
  const places = tree.placesOf(frame);
  for (const { place, weight } of places.slice(0, MAX_PLACES)) {
    lines.push(places.length > 1 ? `${place} (${percent(weight / frame.whole)})` : place);
  }
  if (places.length > MAX_PLACES) {
    lines.push(`and ${plural(places.length - MAX_PLACES, 'more line')}`);
  }
  return lines;
}

/**
 * The stack that leads to a box, innermost first, with the lines of its heaviest stack.
 * @param {Tree} tree
 * @param {Frame} frame
 */
function stackText(tree, frame) {
  const { profile, weights: { whole } } = tree;
  const stack = tree.order.subarray(frame.first, frame.end)
    .reduce((heaviest, other) => (whole[other] > whole[heaviest] ? other : heaviest));
  const lines = tree.pathOf(frame).map((name, i) => {
    const place = profile.placeOf(profile.sites[tree.position(stack, i + 1)]);
    return place ? `${name} at ${place}` : name;
  });
  return (tree.isInverted ? lines : lines.reverse()).join('\n');
}
