// A bar of a round length, which follows the zoom.

const LENGTHS_MM = [100, 50, 20, 10, 5, 2, 1, 0.5];
const LONGEST_PX = 140;

export function showScale(bar, pxPerMm) {
  const lengthMm = LENGTHS_MM.find((length) => length * pxPerMm <= LONGEST_PX) ?? LENGTHS_MM.at(-1);
  bar.style.width = `${lengthMm * pxPerMm}px`;
  bar.textContent = `${lengthMm} mm`;
}
