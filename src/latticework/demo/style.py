"""The look of the page. It uses the system's fonts, so it fetches none."""

import gradio as gr

from latticework.drawings.markup import BLUE, RULE

THEME = gr.themes.Base(
    primary_hue="indigo",
    neutral_hue="zinc",
    font=["system-ui", "sans-serif"],
    font_mono=["ui-monospace", "monospace"],
).set(
    block_info_text_color="*neutral_600",
    block_info_text_color_dark="*neutral_300",
    block_info_text_size="13px",
    block_label_text_color="*neutral_600",
    block_title_text_color="*neutral_800",
    block_title_text_weight="600",
    body_text_color_subdued="*neutral_600",
    body_text_color_subdued_dark="*neutral_300",
    button_primary_background_fill="*primary_600",
    button_primary_background_fill_hover="*primary_700",
    color_accent="*primary_600",
    input_placeholder_color="*neutral_500",
    input_placeholder_color_dark="*neutral_400",
)

CSS = f"""
.gradio-container .main {{ max-width: 1400px !important; margin: auto; padding-inline: min(3vw, 32px) !important }}
.tab-container button {{ padding-inline: min(2.5vw, 16px) !important }}
.dark [role=tab][aria-selected=true] {{ color: var(--primary-300) }}
.submit-button.submit-button {{ background: var(--primary-600); color: white; border-radius: 6px; margin-left: 8px;
  padding: 8px 18px; font-weight: 600; align-self: center; height: 40px }}
.gradio-container.gradio-container code {{ font-size: 13px }}
.listing textarea {{ font-family: var(--font-mono); font-size: 13px }}
.answer .html-container {{ padding: 0 }}
.answer .lw {{ border: 1px solid {RULE} }}
.answer .lw svg {{ flex: none }}
.answer .lw .wide {{ overflow-x: auto }}
.answer .lw .wide svg {{ max-width: none !important }}
.answer .lw .action {{ border: 1px solid {BLUE}; color: {BLUE}; border-radius: 6px; padding: 4px 12px; font-size: 14px;
  cursor: pointer; text-decoration: none }}
/* Drawings have the fixed colours that a saved file needs. This swaps their light and dark, and keeps their hues. */
.dark .answer .lw {{ filter: invert(0.92) hue-rotate(180deg) brightness(1.15) }}
"""
