"use strict";
// This script computes nothing: every text, shade and position was worked out in Python.

for (const mark of document.querySelectorAll("svg :not(g)[aria-label]")) {
  const tooltip = document.createElementNS(mark.namespaceURI, "title");
  tooltip.textContent = mark.getAttribute("aria-label");
  mark.append(tooltip);
}

const slider = document.getElementById("slider");
if (slider) {
  const { texts, shades, cursors } = JSON.parse(document.getElementById("stops").textContent);
  const reset = document.getElementById("reset");

  const show = () => {
    const stop = slider.valueAsNumber;
    for (const span of document.querySelectorAll("[data-text]")) {
      span.textContent = texts[span.dataset.text][stop];
    }
    for (const cell of document.querySelectorAll("[data-shade]")) {
      cell.style.setProperty("--shade", shades[cell.dataset.shade][stop]);
    }
    for (const [chart, places] of Object.entries(cursors)) {
      const cursor = document.querySelector(`[data-chart="${chart}"] .cursor > *`);
      const place = places[stop];
      cursor.setAttribute("opacity", place ? 1 : 0);
      if (place) cursor.setAttribute("transform", `translate(${place.x},${place.y})`);
    }
    slider.setAttribute("aria-valuetext", texts.threshold[stop]);
    reset.disabled = slider.value === slider.defaultValue;
  };

  slider.addEventListener("input", show);
  reset.addEventListener("click", () => {
    slider.value = slider.defaultValue;
    show();
  });
  slider.disabled = false;
  show();
}
