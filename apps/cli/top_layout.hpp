#pragma once

#include "cli/top_canvas.hpp"
#include "cli/top_model.hpp"

namespace keel::cli::top {

// The whole screen. It keeps the model's scrolling within what there is.
void draw_screen(Canvas& canvas, Model& model);

// For a file or a pipe: every GPU and process, with no graphs and no keys.
void draw_once(Canvas& canvas, Model& model);

}  // namespace keel::cli::top
