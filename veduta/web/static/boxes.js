// Boxes as [x, y, width, height] in whole pixels, which stay inside a picture of some size.

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const boxOf = ({ x, y, width, height }) => [x, y, width, height];

/** It keeps its size, and stops at the picture's edge. */
export function moved(box, step, size) {
  return [...[0, 1].map((axis) => clamp(Math.round(box[axis] + step[axis]), 0, size[axis] - box[axis + 2])), ...box.slice(2)];
}

export function between(one, other, size) {
  const [[left, right], [top, bottom]] = size.map((side, axis) => {
    const [low, high] = [one[axis], other[axis]].map((value) => clamp(Math.round(value), 0, side)).sort((a, b) => a - b);
    return [Math.min(low, side - 1), Math.max(high, Math.min(low + 1, side))];
  });
  return [left, top, right - left, bottom - top];
}

/** What a point takes hold of, along each axis: -1 the first edge, 1 the last, and 0 neither. Outside, null. */
export function gripAt(box, point, reach) {
  const grip = [0, 1].map((axis) => {
    const inward = Math.min(reach, box[axis + 2] / 4), from = point[axis] - box[axis], to = box[axis + 2] - from;
    return Math.min(from, to) < -reach ? null : from < inward ? -1 : to < inward ? 1 : 0;
  });
  return grip.includes(null) ? null : grip;
}

export function dragged(box, grip, step, size) {
  if (!grip.some(Boolean)) return moved(box, step, size);
  const corner = (edge) => [0, 1].map((axis) => box[axis] + (edge > 0) * box[axis + 2] + (grip[axis] === edge) * step[axis]);
  return between(corner(-1), corner(1), size);
}
