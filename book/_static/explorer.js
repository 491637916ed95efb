// Swap an explorer's frames, which were drawn in Python, as its sliders move.
for (const explorer of document.querySelectorAll(".explorer")) {
  const sliders = [...explorer.querySelectorAll("input[type=range]")];
  const show = () => {
    for (const slider of sliders) {
      const names = [...slider.closest("label").querySelector(".explorer-value").children];
      names.forEach((name, index) => name.classList.toggle("current", index === slider.valueAsNumber));
      slider.setAttribute("aria-valuetext", names[slider.valueAsNumber].textContent);
    }
    const position = sliders.map((slider) => slider.value).join(",");
    for (const frame of explorer.querySelectorAll(".explorer-frames img")) {
      frame.classList.toggle("current", frame.dataset.position === position);
    }
  };
  explorer.addEventListener("input", show);
  // Going back to a page can restore a slider without an input event.
  window.addEventListener("pageshow", show);
  sliders.forEach((slider) => (slider.disabled = false));
  show();
}
