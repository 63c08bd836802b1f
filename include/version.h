#pragma once

#define JITLINE_VERSION "0.1.0"
