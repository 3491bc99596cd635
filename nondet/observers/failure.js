showStory(0);
