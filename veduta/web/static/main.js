// Ties the views together, and starts the page.

import { showCollection } from "./browsing.js";
import { showMotif } from "./correcting.js";
import { actions } from "./detail.js";
import { showFigures } from "./figures.js";
import { showLinks, showMotifs } from "./motifs.js";
import { showProject } from "./project.js";
import { open, openWithWords, showSearch, stop } from "./search.js";
import { addToSet, showSet } from "./sets.js";
import { fromFile, fromImage, listenForFiles } from "./sources.js";
import { look, watch } from "./store.js";
import { go, views } from "./views.js";

Object.assign(views, { search: showSearch, collection: showCollection, figures: showFigures, motifs: showMotifs, motif: showMotif, links: showLinks, project: showProject, set: showSet });
Object.assign(actions, { search: (image) => open(fromImage(image)), collect: (match) => addToSet([match]) });

async function start() {
  await look();
  listenForFiles((file) => openWithWords(fromFile(file)));
  watch();
  window.onhashchange = () => {
    stop();
    go();
  };
  document.querySelector("nav").onclick = ({ target }) => {
    if (target.hash === location.hash) window.onhashchange(); // so that a view that failed can be tried again
  };
  await go();
}

start();
