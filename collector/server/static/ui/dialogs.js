// Questions and passing messages.

import { h, patch } from "./dom.js";
import { button, heading, row } from "./widgets.js";
import { sentence } from "./words.js";

const TOAST_MS = 7000;
let toastTimer;

const toastBox = () => document.getElementById("toast");
export const hideToast = () => patch(toastBox());

/** Say something over the map, with an optional [label, action]. */
export function toast(text, action) {
  const act = () => (hideToast(), action[1]());
  patch(toastBox(), h("div", h("span", sentence(text)), action && button(action[0], act)));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(hideToast, TOAST_MS);
}

/** Show a dialog, and return the function that closes it. */
export function show(...children) {
  const dialog = h("dialog", { onclose: () => dialog.remove() }, children);
  document.body.appendChild(dialog).showModal();
  return () => dialog.close();
}

/**
 * Ask for `fields`, each an input's attributes and a `label`, and perhaps `choices` to offer.
 * The answers go to `submit` by name. If that fails, the dialog stays open with the reason.
 */
export function ask({ title, text, fields = [], action = "Save", kind = "primary" }, submit) {
  const inputs = fields.map(({ label, choices, ...attributes }) =>
    h("input", { required: attributes.type !== "checkbox", autocomplete: "off", ...attributes }),
  );
  const problem = h("p.note.bad", { role: "alert" });
  const confirm = h("button", { class: kind }, action);

  async function onsubmit(event) {
    event.preventDefault();
    confirm.disabled = true;
    try {
      const blank = inputs.findIndex((input) => input.required && answer(input) == null);
      if (blank >= 0) throw new Error(`“${fields[blank].label}” is blank. Fill it in.`);
      await submit(Object.fromEntries(inputs.map((input) => [input.name, answer(input)])));
      close();
    } catch (error) {
      problem.textContent = sentence(error.message);
      confirm.disabled = false;
    }
  }

  const close = show(
    h(
      "form",
      { onsubmit },
      heading(title, text),
      fields.map(({ label, choices }, at) => [
        h("label", h("span", label), inputs[at]),
        choices?.length > 0 && offer(choices, inputs[at]),
      ]),
      problem,
      row(
        button("Cancel", () => close()),
        confirm,
      ),
    ),
  );
}

const offer = (choices, input) =>
  h(
    ".choices",
    choices.map((choice) => button(choice, () => (input.value = choice))),
  );

function answer(input) {
  if (input.type === "checkbox") return input.checked;
  if (!input.value.trim()) return null;
  return input.type === "number" ? input.valueAsNumber : input.value.trim();
}

export const nameField = (label, value, more) => ({
  name: "name",
  label,
  value,
  maxlength: 256,
  ...more,
});

export const metresField = (name, label, value) => ({
  name,
  label,
  value,
  type: "number",
  inputmode: "decimal",
  step: "any",
  min: 0.01,
  max: 100000,
});
