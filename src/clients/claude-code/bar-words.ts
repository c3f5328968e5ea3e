// What lagan says where Claude Code bars its plugin. The plugin says it too, so this file imports nothing.

export const STILL_WORKS =
  'The reports, search, recall and the status line still work, and "lagan trim --resume" cuts between sessions.';

export const ADMINISTRATOR_CAN =
  'An administrator can allow it in managed settings, by deploying lagan@lagan and listing it in "appendPlugins".';
