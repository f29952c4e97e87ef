// The .js files are joined in name order into one script; the numbered ones must come first.

// Elements and data. Text enters the page only here, and only as text nodes.

// Control characters, and those that reorder text, are shown by a symbol instead of acting.
function visible(text) {
  return text.replace(/\r\n/g, "\n").replace(
    /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
    (character) => {
      const code = character.charCodeAt(0);
      return code < 32 ? String.fromCharCode(0x2400 + code) : `‹U+${code.toString(16)}›`;
    },
  );
}

// Replaces a node's children. Arrays are flattened; false, null and undefined are passed over.
function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) node.append(child);
    else if (child != null && child !== false) node.append(visible(String(child)));
  }
  return node;
}

// `spec` is "tag.class.class". A plain object first gives attributes, listeners and styles.
function build(namespace, spec, children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElementNS(namespace, tag);
  if (classes.length) node.setAttribute("class", classes.join(" "));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value != null) node.setAttribute(name, value);
  }
  return fill(node, children);
}

const html = (spec, ...children) => build("http://www.w3.org/1999/xhtml", spec, children);
const svg = (spec, ...children) => build("http://www.w3.org/2000/svg", spec, children);

async function loadBlock(name) {
  const packed = atob(document.getElementById(name).textContent);
  const bytes = new Uint8Array(packed.length).map((_, at) => packed.charCodeAt(at));
  const unpacked = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  // Decoding turns invalid UTF-8 into U+FFFD.
  return new Response(unpacked).json();
}
