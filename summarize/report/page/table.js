'use strict';
/* exported Table */

const TABLE_PAGE_ROWS = 100;

/** @typedef {{name: number, self: Sum, total: Sum}} FunctionRow */

/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {string} hint
 * @property {(row: FunctionRow) => number} value
 * @property {boolean} [isChange]
 */

/** @param {Sum} sum */
function changeOf({ whole, part }) {
  return 2 * part - whole;
}

/** The functions of the zoomed part of the graph, with their shares of all that is selected. */
class Table {
  /** @param {Page} page */
  constructor(page) {
    this.page = page;
    this.limit = TABLE_PAGE_ROWS;
    this.columns = this.findColumns();
    const headings = [...this.columns, { key: 'name', title: 'Function', hint: 'Its name' }];
    this.headings = new Map(headings.map(({ key, title, hint }) => {
      const button = Object.assign(create('button', title), { title: hint });
      button.addEventListener('click', () => page.change(
        { sort: this.sort === key ? `-${key}` : key }));
      return [key, create('th', '', button)];
    }));
    element('table-head', HTMLElement).append(...this.headings.values());
    element('more', HTMLElement).addEventListener('click', () => {
      this.limit *= 4;
      this.show();
    });
  }

  /** @returns {Column[]} */
  findColumns() {
    const self = 'the stacks that end in the function';
    const total = 'the stacks that have the function';
    if (!this.page.profile.isComparison) {
      /** @type {(sum: Sum) => number} */
      const shareOf = ({ whole }) => whole / this.page.graph.tree.total;
      return [
        { key: 'self', title: 'Self', hint: `Of ${self}`, value: row => shareOf(row.self) },
        { key: 'total', title: 'Total', hint: `Of ${total}`, value: row => shareOf(row.total) },
      ];
    }
    return [
      { key: 'self', title: 'Δ self', hint: `Points gained by ${self}`, isChange: true,
        value: row => changeOf(row.self) },
      { key: 'total', title: 'Δ total', hint: `Points gained by ${total}`, isChange: true,
        value: row => changeOf(row.total) },
      { key: 'before', title: 'Before', hint: `The share of ${total}`,
        value: row => row.total.whole - row.total.part },
      { key: 'after', title: 'After', hint: `The share of ${total}`, value: row => row.total.part },
    ];
  }

  /** A comparison begins with no column's order, but with the largest changes either way. */
  get sort() {
    return this.page.view.sort || (this.page.profile.isComparison ? '' : 'self');
  }

  /** @param {FunctionRow[]} rows */
  sorted(rows) {
    const { strings } = this.page.profile.data;
    const column = this.columns.find(({ key }) => this.sort.endsWith(key));
    const valueOf = column ? column.value : (/** @type {FunctionRow} */ row) => (
      Math.abs(this.columns[0].value(row)));
    const sign = this.sort.startsWith('-') ? -1 : 1;
    return rows.sort((a, b) => sign * (this.sort.endsWith('name') ?
      strings[a.name].localeCompare(strings[b.name]) :
      valueOf(b) - valueOf(a) || b.total.whole - a.total.whole));
  }

  /** @param {FunctionRow} row */
  createRow(row) {
    const { page } = this;
    const name = page.profile.data.strings[row.name];
    const search = `^${escapeRegex(name)}$`;
    const button = Object.assign(create('button', name), { title: name });
    const cells = this.columns.map(({ value, isChange }) => {
      const share = value(row);
      const cell = create('td', isChange ? formatPoints(share) : percent(share));
      const colour = isChange ? (share > 0 ? 'grew' : 'shrank') : 'line';
      cell.style.setProperty('--swatch', `var(--${colour})`);
      cell.style.setProperty('--share', `${100 * Math.abs(share)}%`);
      return cell;
    });
    button.setAttribute('aria-pressed', String(page.view.search === search));
    button.addEventListener('click', () => page.change(
      { search: page.view.search === search ? '' : search }));
    return create('tr', '', ...cells, create('td', '', button));
  }

  show() {
    const { view, graph: { tree, zoomed, marked } } = this.page;
    element('table-box', HTMLElement).hidden = !view.table;
    if (!view.table) return;
    let rows = this.sorted(tree.functionsIn(zoomed));
    // A click on a row searches for it, and must not take the other rows away.
    if (marked && !/^\^.*\$$/s.test(view.search)) rows = rows.filter(({ name }) => marked[name]);
    replaceRows(element('table-body', HTMLElement),
      rows.slice(0, this.limit).map(row => this.createRow(row)));
    Object.assign(element('more', HTMLElement), {
      hidden: rows.length <= this.limit,
      textContent: `Show more of ${plural(rows.length, 'function')}`,
    });
    for (const [key, heading] of this.headings) {
      const order = this.sort.startsWith('-') === (key === 'name') ? 'descending' : 'ascending';
      heading.setAttribute('aria-sort', this.sort.endsWith(key) ? order : 'none');
    }
  }
}
