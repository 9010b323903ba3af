// Between what is typed and the value of a setting. Each format has `parse`, and `show`, which gives undefined for a
// value that it could not read back.

const NUMBER = /^[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;

// JavaScript would round a long seed, and write the choice 1.0 as 1.
export function parseJson(text) {
  const exact = (key, value, context) =>
    Number.isInteger(value) && context && context.source !== String(value) ? JSON.rawJSON(context.source) : value;
  return JSON.parse(text, exact);
}

export function isTable(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON?.(value);
}

// A number, or anything in JSON. The rest is text as typed, 007 included, so that the server names the fault.
function parseValue(typed) {
  try {
    return parseJson(typed);
  } catch {
    return NUMBER.test(typed) ? Number(typed) : typed;
  }
}

function showValue(given) {
  if (typeof given === "string" && given && given === given.trim() && parseValue(given) === given) return given;
  return JSON.stringify(given).replace(/^(-?\d+)\.0$/, "$1");
}

// The items of a list with commas. Quotes keep an item text, with the commas in it.
function items(typed) {
  const found = typed.match(/\s*("[^"]*"|'[^']*')\s*(?=,|$)|[^,]+/g) ?? [];
  return found.map((item) => item.trim()).filter(Boolean);
}

const isQuoted = (item) => /^(".*"|'.*')$/.test(item);

// Beside 316L, 304 is text too. Whoever quotes the texts means the rest as numbers.
function parseChoices(typed) {
  if (Array.isArray(parseValue(typed))) return parseValue(typed);
  const listed = items(typed.replace(/^\[(.*)\]$/, "$1"));
  const allText = listed.some((item) => !isQuoted(item) && typeof parseValue(item) === "string");
  return listed.map((item) => (isQuoted(item) ? item.slice(1, -1) : allText ? item : parseValue(item)));
}

function showChoices(given) {
  if (!Array.isArray(given)) return undefined;
  const plain = given.map((item) => (typeof item === "string" ? item : JSON.stringify(item))).join(", ");
  return JSON.stringify(parseChoices(plain)) === JSON.stringify(given) ? plain : JSON.stringify(given);
}

// As in `gain = 95, mesh = fine`. Anything else stays text, which the server refuses.
function parsePairs(typed) {
  const pairs = items(typed).map((item) => /^(.+?)\s*=\s*(.+)$/.exec(item));
  return pairs.every(Boolean) ? Object.fromEntries(pairs.map(([, name, part]) => [name, parseValue(part)])) : typed;
}

const isLine = (given) => typeof given === "string" && given.trim() && !given.includes("\n");

export const text = { parse: String, show: (given) => (typeof given === "string" ? given : undefined) };
export const value = { parse: parseValue, show: showValue };
export const choices = { parse: parseChoices, show: showChoices };
export const pairs = { parse: parsePairs, show: () => undefined };
export const lines = {
  parse: (typed) => typed.split("\n").filter(isLine),
  show: (given) => (Array.isArray(given) && given.every(isLine) ? given.join("\n") : undefined),
};
