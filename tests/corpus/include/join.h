// Pastes two tokens after expanding them.
#pragma once

#define JOIN_EXPANDED(a, b) a##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)
