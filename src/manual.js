// The manual's links name Markdown files. In rustdoc, point them at the pages' modules instead.
// Rustdoc has no copy of other files, so their links and images become plain text.
{
  const script = document.currentScript;
  const page = script.dataset.page;
  const contents = page === "README.md" ? "" : "../";
  for (const link of script.parentElement.querySelectorAll("a[href]")) {
    const href = link.getAttribute("href");
    if (href.startsWith("#") || href.includes("://")) continue;
    const { pathname, hash } = new URL(href, `file:///docs/${page}`);
    const name = pathname.match(/^\/docs\/.+\/(.+)\.md$/)?.[1];
    if (name) {
      link.setAttribute("href", `${contents}${name.replaceAll("-", "_")}/index.html${hash}`);
    } else if (pathname === "/docs/README.md") {
      link.setAttribute("href", `${contents}index.html${hash}`);
    } else {
      link.replaceWith(...link.childNodes);
    }
  }
  for (const image of script.parentElement.querySelectorAll("img")) {
    image.replaceWith(`(Figure in the source's docs folder: ${image.alt})`);
  }
}
