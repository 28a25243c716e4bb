const form = document.getElementById("filters");
const { words, target, kind, shown } = form.elements;
const results = [...document.querySelectorAll(".result")];
const texts = results.map((result) => result.textContent.toLowerCase());

function filter() {
  const wanted = words.value.toLowerCase().split(/\s+/);
  const allows = (select, value) => select.value === "" || select.value === value;
  results.forEach((result, index) => {
    result.hidden = !(
      form.elements[result.dataset.status].checked &&
      allows(target, result.dataset.target) &&
      allows(kind, result.dataset.kind) &&
      wanted.every((word) => texts[index].includes(word))
    );
  });
  shown.value = `${results.filter((result) => !result.hidden).length} of ${results.length} shown`;
}

// A link to a result opens it, even if a filter hides it.
function reveal(hash) {
  const result = document.getElementById(hash.slice(1));
  if (!results.includes(result)) return;
  if (result.hidden) {
    form.reset();
    filter();
  }
  result.open = true;
  result.scrollIntoView();
  result.firstElementChild.focus();
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("click", (event) => {
  const link = event.target.closest("td a, .steps a");
  if (!link) return;
  event.preventDefault();
  location.hash = link.hash;
  reveal(link.hash);
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === words) return;
  event.preventDefault();
  words.focus();
});
form.hidden = false;
filter();
reveal(location.hash);
