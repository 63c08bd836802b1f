/* Draws `top` on the open terminal. */
#pragma once

#include "top/browser.h"

/* Also fits the browser to the terminal's size. */
void screen_draw(struct browser *browser);
