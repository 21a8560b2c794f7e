// Reads the format that report/page/packing.py describes.

/** @param {string} text */
function decodeBase64(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = characters.charCodeAt(index);
  return bytes;
}

/** @param {Uint8Array<ArrayBuffer>} bytes */
async function decompressStream(bytes) {
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** @param {Uint8Array} bytes @param {number} width @param {boolean} isDelta */
function decodeIntegers(bytes, width, isDelta) {
  const values = new Float64Array(bytes.length / width);
  let previous = 0;
  for (let index = 0; index < values.length; index++) {
    let zigzag = 0;
    for (let plane = width - 1; plane >= 0; plane--) zigzag = 256 * zigzag + bytes[plane * values.length + index];
    const value = bytes[index] & 1 ? -(zigzag + 1) / 2 : zigzag / 2;
    previous = isDelta ? previous + value : value;
    values[index] = previous;
  }
  return values;
}

/**
 * Returns rows that read their values from the columns. A column is unpacked at its first use, as most are not needed
 * for the first view.
 * @param {Record<string, unknown>} packedColumns @param {number} count @param {(column: unknown) => any} unpack
 */
function createRows(packedColumns, count, unpack) {
  class Row {
    /** @param {number} rowIndex */
    constructor(rowIndex) {
      this.rowIndex = rowIndex;
    }
  }
  for (const [name, packedColumn] of Object.entries(packedColumns)) {
    /** @type {unknown[] | undefined} */
    let column;
    Object.defineProperty(Row.prototype, name, {
      get() {
        column ??= unpack(packedColumn);
        return column?.[this.rowIndex];
      },
    });
  }
  return Array.from({ length: count }, (_, index) => new Row(index));
}

/** @param {any} value @param {Uint8Array[]} streams @returns {any} */
function unpackValue(value, streams) {
  if (typeof value !== "object" || value === null) return value;
  const unpack = (/** @type {any} */ item) => unpackValue(item, streams);
  if (Array.isArray(value)) return value.map(unpack);
  if ("$integers" in value) return decodeIntegers(streams[value.$integers], value.width, value.is_delta);
  if ("$lists" in value) {
    const items = Array.from(unpack(value.$lists));
    let end = 0;
    return Array.from(unpack(value.lengths), (length) => {
      end += length;
      return items.slice(end - length, end);
    });
  }
  if ("$tuples" in value) {
    /** @type {ArrayLike<unknown>[]} */
    const columns = unpack(value.$tuples);
    return Array.from(columns[0], (_, index) => columns.map((column) => column[index]));
  }
  if ("$rows" in value) return createRows(value.$rows, value.count, unpack);
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, unpack(item)]));
}

/** @param {string} base64Text @param {number[]} streamSizes */
export async function unpackData(base64Text, streamSizes) {
  const bytes = decodeBase64(base64Text);
  let end = 0;
  const streams = await Promise.all(
    streamSizes.map((size) => {
      end += size;
      return decompressStream(bytes.subarray(end - size, end));
    }),
  );
  return unpackValue(JSON.parse(new TextDecoder().decode(streams[0])), streams);
}
