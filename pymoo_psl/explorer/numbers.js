// Numbers as people read and type them.

// A value that was rounded keeps its trailing zeros, so "10" is ten and "10.0000" is close to it.
function written(value, digits) {
  const size = Math.abs(value);
  const exact = Number(value.toPrecision(digits)) === value;
  if (size !== 0 && (size < 1e-4 || size >= 1e9)) return value.toExponential(exact ? undefined : digits - 1);
  if (exact) return String(value);
  return size >= 10 ** (digits - 1) ? value.toFixed(0) : value.toPrecision(digits);
}

// A typed number: its `value` and its `text` with a decimal point, or else the `fault` in it.
function typedNumber(typed) {
  let text = typed.replace(/[\s'’]/g, "").replace("−", "-").toLowerCase();
  if (/^[+-]?[1-9]\d{0,2},\d{3}$/.test(text)) {
    return { fault: `could mean ${text.replace(",", ".")} or ${text.replace(",", "")}. Type one of those` };
  }
  if (/^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(text)) text = text.replaceAll(",", "");
  else if (/^[+-]?[1-9]\d{0,2}(\.\d{3})+,\d*$/.test(text)) text = text.replaceAll(".", "");
  text = text.replace(",", ".");
  const isNumber = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/.test(text) && Number.isFinite(Number(text));
  return isNumber ? { value: Number(text), text } : { fault: "is not a number" };
}

// The next multiple, up or down, of the largest power of ten that is at most `size`.
function nextRound(value, size, direction) {
  const step = 10 ** Math.floor(Math.log10(size));
  const count = direction > 0 ? Math.floor(value / step + 1e-6) + 1 : Math.ceil(value / step - 1e-6) - 1;
  return Number((count * step).toPrecision(15));
}
