// Each slider wipes the query over its match.

for (const section of document.querySelectorAll("section")) {
  const [then, slider] = [section.querySelector(".then"), section.querySelector("input")];
  then.src = content.then;
  (slider.oninput = () => (then.style.clipPath = `inset(0 ${100 - slider.value}% 0 0)`))();
}
