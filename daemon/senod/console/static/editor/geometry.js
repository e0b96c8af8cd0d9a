// Landmarks and poses, as the daemon has them. A point is [row, column] in pixels of the posed picture.

export const SIDES = ["right", "left"];
export const UPRIGHT = { turn: { swaps_axes: false, flips_rows: false, flips_columns: false }, tilt_degrees: 0 };

// The natural cubic spline with a uniform parameter. It is only drawn: the daemon measures its own.
export function spline(knots, samples = 200) {
  const last = knots.length - 1;
  const curves = [0, 1].map((axis) => {
    const values = knots.map((knot) => knot[axis]);
    const bends = values.map(() => 0), ratios = [0];
    for (let i = 1; i < last; i++) {
      ratios[i] = 1 / (4 - ratios[i - 1]);
      bends[i] = (values[i - 1] - 2 * values[i] + values[i + 1] - bends[i - 1]) * ratios[i];
    }
    for (let i = last - 2; i > 0; i--) bends[i] -= ratios[i] * bends[i + 1];
    return (place) => {
      const i = Math.min(Math.floor(place), last - 1), after = place - i, before = 1 - after;
      return before * values[i] + after * values[i + 1] + (before ** 3 - before) * bends[i] + (after ** 3 - after) * bends[i + 1];
    };
  });
  return Array.from({ length: samples }, (_, n) => curves.map((curve) => curve((n * last) / (samples - 1))));
}

// The parts are named as the daemon names them in its messages.
export function parts(landmarks) {
  const singles = ["notch", "scale_mark"].filter((name) => landmarks[name]).map((name) => [name, [landmarks[name]]]);
  const paired = SIDES.flatMap((side) => [[`${side}.nipple`, [landmarks[side].nipple]], [`${side}.contour`, landmarks[side].contour]]);
  return new Map([...singles, ...paired]);
}

export function fromParts(named) {
  const breast = (side) => ({ nipple: named.get(`${side}.nipple`)[0], contour: named.get(`${side}.contour`) });
  return { notch: named.get("notch")[0], scale_mark: named.get("scale_mark")?.[0] ?? null, right: breast("right"), left: breast("left") };
}

// Return each part with points that still lie where the template put them, and their indices.
export function unplaced(landmarks, template) {
  const start = parts(template);
  const indices = (name, points) => [...points.keys()].filter((index) => `${points[index]}` === `${start.get(name)[index]}`);
  return new Map([...parts(landmarks)].map(([name, points]) => [name, indices(name, points)]).filter(([, found]) => found.length));
}

// Move what has been placed, and leave the rest where the template has it.
function carried(landmarks, template, move, rename = (name) => name) {
  const waiting = unplaced(landmarks, template), start = parts(template);
  return fromParts(new Map([...parts(landmarks)].map(([name, points]) => [
    rename(name), points.map((point, index) => (waiting.get(name)?.includes(index) ? start.get(rename(name))[index] : move(point))),
  ])));
}

export function posedShape([rows, columns], pose) {
  return pose.turn.swaps_axes ? [columns, rows] : [rows, columns];
}

export function pictureTransform(shape, pose) {
  const { swaps_axes, flips_rows, flips_columns } = pose.turn;
  const centre = ([rows, columns], sign) => `translate(${(sign * (columns - 1)) / 2} ${(sign * (rows - 1)) / 2})`;
  const flip = `scale(${flips_columns ? -1 : 1} ${flips_rows ? -1 : 1})`;
  return `${centre(posedShape(shape, pose), 1)} rotate(${pose.tilt_degrees}) ${flip} ${swaps_axes ? "matrix(0 1 1 0 0 0)" : ""} ${centre(shape, -1)}`;
}

export function turned({ turn }) {
  return { ...UPRIGHT, turn: { swaps_axes: !turn.swaps_axes, flips_rows: turn.flips_columns, flips_columns: !turn.flips_rows } };
}

// The points stay on the skin, so each breast becomes the other side's.
export function mirrored({ pose, landmarks }, [, columns], template) {
  const other = (name) => name.replace(/right|left/, (side) => SIDES[1 - SIDES.indexOf(side)]);
  return {
    pose: { turn: { ...pose.turn, flips_columns: !pose.turn.flips_columns }, tilt_degrees: -pose.tilt_degrees },
    landmarks: carried(landmarks, template, ([row, column]) => [row, columns - 1 - column], other),
  };
}

export function tilted({ pose, landmarks }, [rows, columns], template, degrees) {
  const [x, y] = [(columns - 1) / 2, (rows - 1) / 2];
  const rotation = new DOMMatrix().translate(x, y).rotate(degrees - pose.tilt_degrees).translate(-x, -y);
  const rotate = ([row, column]) => {
    const point = rotation.transformPoint({ x: column, y: row });
    return [point.y, point.x];
  };
  return { pose: { ...pose, tilt_degrees: degrees }, landmarks: carried(landmarks, template, rotate) };
}
