for (const header of document.querySelectorAll(".sortable th")) {
  const button = document.createElement("button"), body = header.closest("table").tBodies[0];
  button.append(...header.childNodes);
  header.append(button);
  button.onclick = () => {
    const sign = header.ariaSort === "ascending" ? -1 : 1, order = new Intl.Collator("en", { numeric: true });
    const rows = [...body.rows].map((row) => {
      const text = row.cells[header.cellIndex].textContent;
      return { row, text, value: header.matches(".number") ? parseFloat(text.replaceAll("−", "-")) : 0 };
    });
    // A cell without a number comes last either way.
    rows.sort((a, b) => isNaN(a.value) - isNaN(b.value) || sign * (a.value - b.value || order.compare(a.text, b.text)));
    body.replaceChildren();
    rows.forEach(({ row }) => body.append(row));
    [...header.parentNode.cells].forEach((other) => (other.ariaSort = null));
    header.ariaSort = sign > 0 ? "ascending" : "descending";
  };
}
