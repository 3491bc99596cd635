// Here the ending is what the reader has come for, so it stands at the top too.
showStory(0);
byId("story-head").before(element("p", "failed", element("b", "", "Failed: "), stories[0][1].split("\n")[0]));
