// A setting that names a file, with the text that the job carries for it.

import { requestText } from "../api.js";
import { attempt, field } from "../fields.js";
import { count } from "../status.js";
import { element } from "../view.js";

const MOST_SHOWN = 200_000; // characters; a text area is slow beyond that

// `pasted` is the name of a file whose text was only pasted.
export function fileField(label, path, { pasted, hint, missing }) {
  const name = field(label, path, { hint, missing });
  const text = field("Its content", `${path}.content`, {
    rows: 6,
    wide: true,
    placeholder: "Paste it here, or choose a file",
  });
  const picker = element("input", { type: "file", ariaLabel: `Choose the ${label.toLowerCase()}` });
  const node = element("div", { className: "row wide file" }, name.node, picker, text.node);
  let content = ""; // a text area would change its line ends

  function hold(given) {
    content = given;
    text.input.readOnly = content.length > MOST_SHOWN;
    text.write(
      text.input.readOnly ? `${content.slice(0, 2000)}\n… ${count(content.length)} characters in all` : content,
    );
  }

  text.input.oninput = () => (content = text.input.value);
  // The server unpacks it, and knows workbooks and encodings.
  const read = async (file) => {
    const query = new URLSearchParams({ name: file.name });
    try {
      hold(await requestText(`dashboard/text?${query}`, { method: "POST", raw: file }));
    } finally {
      picker.value = "";
    }
    name.write(file.name);
    node.dispatchEvent(new Event("input", { bubbles: true }));
  };
  picker.onchange = () =>
    picker.files.length &&
    attempt(
      picker.form,
      () => read(picker.files[0]),
      () => path,
    );

  function take(settings) {
    name.take(settings);
    const carried = name.read() !== undefined && typeof settings.files?.[name.read()] === "string";
    hold(carried ? settings.files[name.read()] : "");
    if (carried) delete settings.files[name.read()];
    if (carried && !Object.keys(settings.files).length) delete settings.files;
  }

  function put(settings) {
    if (content && name.read() === undefined) name.write(pasted);
    name.put(settings);
    if (content) settings.files = { ...settings.files, [name.read()]: content };
  }

  return { node, take, put, check: name.check };
}
