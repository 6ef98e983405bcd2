// Conveniences only: every page works without this.

for (const button of document.querySelectorAll("[data-copy]")) {
  const source = document.getElementById(button.dataset.copy);
  const label = button.textContent;
  button.hidden = false;
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = "Copied";
    } catch {
      // Browsers keep the clipboard from pages on plain HTTP.
      getSelection().selectAllChildren(source);
      button.textContent = "Press Ctrl+C";
    }
    setTimeout(() => (button.textContent = label), 3000);
  });
}

// A second click would abandon the first answer, which may hold a secret.
for (const form of document.querySelectorAll("form[method=post]")) {
  const button = form.querySelector("button");
  const label = button.textContent;
  const release = () => {
    button.ariaDisabled = null;
    button.textContent = label;
  };
  form.addEventListener("submit", (event) => {
    if (button.ariaDisabled) return event.preventDefault();
    button.ariaDisabled = "true";
    button.textContent = button.dataset.busy ?? label;
    setTimeout(release, 30000); // loading may have been stopped
  });
  addEventListener("pagehide", release);
}
