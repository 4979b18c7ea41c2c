const MAX_ZOOM = 256;

// Scale each label about its nearest marker, so that it stays beside it while zooming.
function anchorLabels(svg) {
  const getPosition = (element) => ["x", "y"].map((axis) => Number(element.getAttribute(axis)));
  const markers = [...svg.querySelectorAll("use")].map(getPosition);
  for (const label of svg.querySelectorAll('[id^="name-"] text')) {
    const [x, y] = getPosition(label);
    const getDistance = (marker) => Math.hypot(marker[0] - x, marker[1] - y);
    const nearest = markers.reduce((a, b) => (getDistance(b) < getDistance(a) ? b : a));
    label.style.transformOrigin = `${nearest[0]}px ${nearest[1]}px`;
  }
}

function makeZoomable(container) {
  const svg = container.querySelector("svg");
  anchorLabels(svg);
  const box = svg.viewBox.baseVal;
  const { width, height } = box;
  const clamp = (value, min, max) => Math.min(Math.max(value, min), max);

  function moveTo(x, y) {
    box.x = clamp(x, 0, width - box.width);
    box.y = clamp(y, 0, height - box.height);
  }

  // The point at the fractions `anchorX` and `anchorY` of the view stays fixed.
  function zoomBy(factor, anchorX = 0.5, anchorY = 0.5) {
    const scale = clamp((factor * width) / box.width, 1, MAX_ZOOM);
    const [x, y] = [box.x + anchorX * box.width, box.y + anchorY * box.height];
    [box.width, box.height] = [width / scale, height / scale];
    moveTo(x - anchorX * box.width, y - anchorY * box.height);
    svg.classList.toggle("zoomed", scale > 1);
    svg.style.setProperty("--inverse-zoom", 1 / scale);
  }

  function zoomAt(event, factor) {
    const bounds = svg.getBoundingClientRect();
    event.preventDefault();
    zoomBy(factor, (event.clientX - bounds.x) / bounds.width, (event.clientY - bounds.y) / bounds.height);
  }

  for (const button of container.querySelectorAll("button")) {
    button.onclick = () => zoomBy(Number(button.dataset.zoom));
  }
  svg.ondblclick = (event) => zoomAt(event, 2);
  svg.addEventListener("wheel", (event) => {
    if (event.ctrlKey || event.metaKey) zoomAt(event, 2 ** clamp(-event.deltaY / 100, -1, 1));
  });
  svg.onpointermove = (event) => {
    const unit = box.width / svg.getBoundingClientRect().width;
    if (event.buttons) moveTo(box.x - event.movementX * unit, box.y - event.movementY * unit);
  };
}

function makePlayable(player) {
  const frames = player.querySelectorAll("img");
  const [button, slider] = player.querySelector(".toolbar").children;
  let timer = null;

  function showFrame(frameIndex) {
    frames.forEach((frame, index) => (frame.hidden = index !== frameIndex));
    slider.value = frameIndex;
    if (frameIndex === frames.length - 1) pause();
  }

  function pause() {
    clearInterval(timer);
    timer = null;
    button.textContent = "Play";
  }

  function play() {
    const showNextFrame = () => showFrame((slider.valueAsNumber + 1) % frames.length);
    timer = setInterval(showNextFrame, player.dataset.milliseconds);
    button.textContent = "Pause";
  }

  button.onclick = () => (timer ? pause() : play());
  slider.oninput = () => {
    pause();
    showFrame(slider.valueAsNumber);
  };
  const observer = new IntersectionObserver(
    ([entry]) => {
      if (!entry.isIntersecting) return;
      observer.disconnect();
      if (!timer) play();
    },
    { threshold: 0.8 },
  );
  if (!matchMedia("(prefers-reduced-motion)").matches) observer.observe(player);
}

document.querySelectorAll(".zoomable").forEach(makeZoomable);
document.querySelectorAll(".player").forEach(makePlayable);
document.querySelectorAll(".toolbar").forEach((toolbar) => (toolbar.hidden = false));
