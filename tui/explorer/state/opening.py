"""Which view the explorer opens on."""

from enum import Enum, auto

from parsers.core.loading.results import FileResult
from parsers.core.model.registry import home_tab, tab_named
from parsers.core.model.tabs import JobPart
from parsers.core.sources.file_names import is_named_like_a_log
from tui.explorer.state.navigation import Navigation
from tui.explorer.state.session import Session

_MOST_JOBS_ON_ONE_TAB = 3  # more are rather a folder to sort through than curves to compare


class OpeningPhase(Enum):
    CHOOSING = auto()  # each file that is read may still change the view
    CHOSEN = auto()  # the first complete reading has decided, and a kind that appears later changes nothing
    USER_MOVED = auto()  # the user has moved the cursor or gone somewhere, before or after that


class OpeningView:
    """Leads to the view that suits the inputs, until they are all read or the user moves."""

    def __init__(self, session: Session, navigation: Navigation) -> None:
        self.phase = OpeningPhase.CHOOSING
        self._session = session
        self._navigation = navigation

    def note_user_moved(self) -> None:
        self.phase = OpeningPhase.USER_MOVED

    def choose(self) -> None:
        """One kind opens on its own tab. Several kinds, or a folder of many launches, open on the home tab."""
        if self.phase is not OpeningPhase.CHOOSING:
            return
        kinds = self._session.workspace.main_kinds
        has_many_launches = any(map(self._found_many_launches, kinds))
        if len(kinds) == 1 and not has_many_launches:
            self._open_kind(kinds[0])
        else:
            # The findings are a verdict, so they wait until every file is read. Many jobs each get theirs in turn.
            self._open_home(has_verdict=has_many_launches or (bool(kinds) and not self._session.reading))
        if kinds and not self._session.reading:
            self.phase = OpeningPhase.CHOSEN

    def _found_many_launches(self, kind: str) -> bool:
        if tab_named(kind).job_part is not JobPart.OUTPUT:
            return False
        workspace = self._session.workspace
        logs = [result for result in workspace.results if _may_be_a_log_of(kind, result)]
        files = [log.source.name for log in logs if not log.source.named]
        return len({workspace.jobs.get(file, file) for file in files}) > _MOST_JOBS_ON_ONE_TAB

    def _open_kind(self, kind: str) -> None:
        self._navigation.to_tab(self._session.workspace.data(kind))
        if not self._session.reading:
            self._session.demand(kind)

    def _open_home(self, has_verdict: bool) -> None:
        home = self._session.workspace.data(home_tab().kind)
        view = home.kind.first_view(home) if has_verdict else home_tab().files_view
        self._navigation.to_view(view, remember=False)


def _may_be_a_log_of(kind: str, result: FileResult) -> bool:
    if result.is_awaited:
        return is_named_like_a_log(result.source.name)
    return result.kind == kind and result.readable
