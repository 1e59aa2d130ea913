// Lays two impressions over each other, as a difference or by turns.

const FLICKER = 600; // milliseconds
const ONLY_FIRST = [214, 60, 20], ONLY_SECOND = [0, 110, 220];

const canvas = $("compared"), pen = canvas.getContext("2d", { willReadFrequently: true });
let timer, latest = 0;

async function pixelsOf(n) {
  const picture = html("img", { src: content.inks[n] });
  await picture.decode();
  [canvas.width, canvas.height] = [picture.width, picture.height];
  pen.drawImage(picture, 0, 0);
  return pen.getImageData(0, 0, canvas.width, canvas.height);
}

function difference(first, second) {
  const both = pen.createImageData(first);
  for (let at = 0; at < both.data.length; at += 4) {
    const [one, other] = [first, second].map(({ data }) => 1 - data[at] / 255), shared = Math.min(one, other);
    for (const channel of [0, 1, 2]) {
      both.data[at + channel] = 255 - 140 * shared - (one - shared) * (255 - ONLY_FIRST[channel]) - (other - shared) * (255 - ONLY_SECOND[channel]);
    }
    both.data[at + 3] = 255;
  }
  return both;
}

async function show() {
  const mine = ++latest, [first, second] = [$("first"), $("second")].map((select) => select.selectedIndex);
  const pair = [await pixelsOf(first), await pixelsOf(second)];
  if (mine !== latest) return;
  clearInterval(timer);
  if ($("flicker").ariaPressed === "true") timer = setInterval(() => pen.putImageData(pair.reverse()[0], 0, 0), FLICKER);
  else pen.putImageData(difference(...pair), 0, 0);
  $("agreement").textContent = `The lines of ${first + 1} and ${second + 1} agree by ${content.agreement[first][second].toFixed(2)}.`;
  document.querySelectorAll(".agreeing").forEach((own, n) => {
    own.textContent = n === first ? "" : `Agrees with ${first + 1} by ${content.agreement[first][n].toFixed(2)}`;
  });
}

$("second").selectedIndex = content.inks.length - 1;
$("first").onchange = $("second").onchange = show;
$("flicker").onclick = () => {
  $("flicker").ariaPressed = $("flicker").ariaPressed !== "true";
  show();
};
show();
