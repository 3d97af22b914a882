// Lists what is hard to read on the page: text under 12 pixels, contrast under WCAG's 4.5 to 1, and sideways scrolling.
() => {
    const context = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const ancestors = element => (element ? [...ancestors(element.parentElement), element] : []);
    const luminance = (colours, filter) => {
        context.filter = filter;
        for (context.fillStyle of ["white", ...colours]) context.fillRect(0, 0, 1, 1);
        const linear = [...context.getImageData(0, 0, 1, 1).data].map(byte =>
            byte <= 10 ? byte / 3294.6 : ((byte / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2];
    };

    const faults = document.documentElement.scrollWidth > innerWidth ? ["The page scrolls sideways."] : [];
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
        const [text, element] = [walker.currentNode.data.trim(), walker.currentNode.parentElement];
        const isSeen = element.checkVisibility({ opacityProperty: true, visibilityProperty: true });
        if (!text || !isSeen || element.closest("[aria-hidden=true], .sr-only, title")) continue;
        const styles = ancestors(element).map(ancestor => getComputedStyle(ancestor));
        const filter = styles.find(style => style.filter !== "none")?.filter ?? "none";
        const isDrawn = element instanceof SVGElement;
        const paper = luminance(styles.map(style => style.backgroundColor), filter);
        const ink = luminance([styles.at(-1)[isDrawn ? "fill" : "color"]], filter);
        const contrast = (Math.max(paper, ink) + 0.05) / (Math.min(paper, ink) + 0.05);
        const size = parseFloat(styles.at(-1).fontSize) * (isDrawn ? element.getScreenCTM().a : 1);
        if (contrast < 4.5 || size < 11.9) faults.push(`${text}: ${size} pixels, ${contrast.toFixed(1)} to 1`);
    }
    return faults;
}
