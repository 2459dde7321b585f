// Lists of any length, of which only the rows in view are in the page.

/** Rows that are drawn beyond each edge. */
const MARGIN = 8;

class Viewport {
  /** @param {string} label @param {number} rowHeight @param {(by: number) => void} step What an arrow key does. */
  constructor(label, rowHeight, step) {
    this.rowHeight = rowHeight;
    this.length = 0;
    /** @type {(first: number, end: number) => Node[]} */
    this.draw = () => [];
    this.window = el("div", { class: "window" });
    this.extent = el("div");
    /** @param {KeyboardEvent} event */
    const keydown = (event) => {
      const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!by) return;
      event.preventDefault();
      step(by);
    };
    this.node = el("div", { class: "viewport", tabindex: 0, role: "group", "aria-label": label, keydown, scroll: () => this.paint() },
      this.extent, this.window);
    new ResizeObserver(() => this.paint()).observe(this.node);
  }

  /** @param {number} length @param {(first: number, end: number) => Node[]} draw */
  show(length, draw) {
    Object.assign(this, { length, draw });
    this.extent.style.height = `${length * this.rowHeight}px`;
    this.window.replaceChildren();
    this.node.scrollTop = 0;
    this.paint();
  }

  /** Scrolls to `row`, unless it is in view. @param {number} row */
  reveal(row) {
    const { scrollTop, clientHeight } = this.node;
    const top = row * this.rowHeight;
    if (row >= 0 && (top < scrollTop || top + this.rowHeight > scrollTop + clientHeight)) {
      this.node.scrollTop = top - clientHeight / 3;
    }
    this.paint();
  }

  /** The first row to draw, and the one after the last. */
  range() {
    const { scrollTop, clientHeight } = this.node;
    const end = Math.min(this.length, Math.ceil((scrollTop + clientHeight) / this.rowHeight) + MARGIN);
    return [Math.min(end, Math.max(0, Math.floor(scrollTop / this.rowHeight) - MARGIN)), end];
  }

  paint() {
    const [first, end] = this.range();
    this.window.style.top = `${first * this.rowHeight}px`;
    this.window.replaceChildren(...this.draw(first, end));
  }
}

/** One whose rows stay in the page while they are in view or selected, so that their text can be copied. */
class TextViewport extends Viewport {
  first = 0;

  paint() {
    const { window: rows } = this;
    let [first, end] = this.range();
    let drawnEnd = this.first + rows.childElementCount;
    if (isSelecting() && rows.contains(getSelection()?.anchorNode ?? null)) {
      [first, end] = [Math.min(first, this.first), Math.max(end, drawnEnd)];
    }
    if (first >= drawnEnd || end <= this.first || !rows.childElementCount) {
      rows.replaceChildren();
      this.first = drawnEnd = first;
    }
    for (; this.first < first; this.first++) rows.firstChild?.remove();
    for (; drawnEnd > end; drawnEnd--) rows.lastChild?.remove();
    rows.prepend(...this.draw(first, this.first));
    rows.append(...this.draw(drawnEnd, end));
    this.first = first;
    rows.style.top = `${first * this.rowHeight}px`;
  }
}
